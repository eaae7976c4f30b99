# `make release` builds dist/release/ and then tries what is there. docs/install.md lists the files.

TARGETS ?= x86_64 aarch64
RELEASE_PATH = PATH="$(VENV)/bin:$$PATH"

.PHONY: release release-files test-release

release: release-files test-release

# `build` gives the man pages, and the other front ends for the tests. Neither needs optimising.
release-files test-release: PROFILE = dev

release-files: build $(VENV)/ready-to-release
	$(NEED) binutils-aarch64-linux-gnu debhelper dh-php gcc-mingw-w64-x86-64 git
	$(RELEASE_PATH) packaging/release.sh $(TARGETS)

test-release: build test-tools $(VENV)/ready-to-release
	$(NEED) autoconf debootstrap libc6-arm64-cross lintian musl qemu-user-static wine wine64
	$(RELEASE_PATH) TARGETS="$(TARGETS)" pytest --verbose tests/release $(TESTS)

$(VENV)/ready-to-release: packaging/requirements.txt $(VENV)/ready
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
