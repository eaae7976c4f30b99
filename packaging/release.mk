# `make release` builds dist/release/ and then tries what is there. docs/install.md lists the files.

TARGETS ?= x86_64 aarch64
RELEASE_PATH = PATH="$(VENV)/bin:$$PATH"

.PHONY: release release-tools release-files release-php test-release bench

release: release-files test-release

# `build` gives the man pages, and the other front ends for the tests. Neither needs optimising.
release-files test-release: PARTS = all-and-node
release-files release-php test-release bench: PROFILE = dev

release-tools: $(NODE_TOOLS) build $(VENV)/ready-to-release
	$(NEED) binutils-aarch64-linux-gnu debhelper dh-php gcc-mingw-w64-x86-64 git libgcc-s1-arm64-cross patchelf

release-files: release-tools
	$(RELEASE_PATH) packaging/release.sh dist/release $(TARGETS) $(if $(filter x86_64,$(TARGETS)),windows)
	$(if $(filter $(shell uname -m),$(TARGETS)),$(RELEASE_PATH) packaging/php-extensions.sh dist/release)

# `make release-php FOR=/path/to/php-config` adds the extension for one more PHP.
release-php: release-tools
	$(RELEASE_PATH) packaging/php-extensions.sh dist/release $(FOR)

test-release: $(NODE_TOOLS) build test-tools $(VENV)/ready-to-release
	$(NEED) autoconf debootstrap libc6-arm64-cross lintian musl qemu-user-static $(WINE)
	$(RELEASE_PATH) TARGETS="$(TARGETS)" pytest --verbose tests/release $(TESTS)

# The release files of this architecture, with the wheel in a virtual environment that has only the
# peers in it, since each package can slow Python's start.
bench: release-tools
	$(NEED) mariadb-server openssl php-mysql php-pgsql php-symfony-lock postgresql time util-linux
	$(RELEASE_PATH) packaging/release.sh build/bench $$(uname -m)
	for package in build/bench/*.deb; do dpkg-deb --extract $$package build/bench; done
	npm install --offline --no-audit --no-save --prefix build/bench ./build/bench/joblock-*.tgz
	$(PYTHON) -m venv --without-pip build/bench/venv
	$(VENV)/bin/pip --python build/bench/venv install --quiet -r bench/requirements.txt build/bench/*manylinux*.whl
	PYTHONPATH=tests build/bench/venv/bin/python bench/bench.py $(BENCHMARKS)

$(VENV)/ready-to-release: packaging/requirements.txt $(VENV)/ready
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
