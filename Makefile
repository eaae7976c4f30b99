# make demo      four languages race for one job, Node too after `make node`; then a report
# make build     the command, C library, PHP extension and wheel, in dist/
# make node      the npm tarball, in dist/; from then on `make build` keeps it fresh
# make install   all of those but the wheel, under PREFIX: see scripts/install.mk
# make check     the quick tests, after an edit
# make test      the tests; test-install, test-windows and torture are the slow ones
# make release   the files that need no Rust, in dist/release/: see packaging/release.mk
# make bench     those files beside their peers
# make fuzz      each fuzz target, for FUZZ_SECONDS
# make lint      the linters, and the check that the generated files are fresh
# make generate  rewrite the C header and setters, and the options in the stubs and in Node's types
#
# Each installs the Debian, Python and npm packages that it needs. PROFILE=dev builds faster.

PROFILE ?= release
FUZZ_SECONDS ?= 600
PYTHON ?= /usr/bin/python3
WORKERS ?= $(shell echo $$(($$(nproc) * 3 / 2)))

VENV := $(CURDIR)/build/venv
# The tests spend much of their time waiting, so there are more workers than cores.
PYTEST = $(VENV)/bin/pytest --numprocesses $(WORKERS) --dist worksteal
NEED := @scripts/need.sh
PHP_TOOLS := build-essential clang libclang-dev $(if $(PHP_CONFIG),,php-cli php-dev)
# Without the preloader, one start in thousands finds Wine's fixed addresses taken by the heap.
WINE := wine wine64 wine64-preloader
NODE_TOOLS := bindings-node/node_modules/.ready
NODE_BIN := bindings-node/node_modules/.bin
NODE_SOURCES = $(shell git ls-files '*.ts' '*.mjs' '*.cjs')
TARBALL = $(wildcard dist/joblock-*.tgz)
PARTS = $(if $(TARBALL),all-and-node,all)
C_FLAGS := -std=c99 -Wall -Wextra -Werror -Iinclude

# Some of these packages would wait for each other's apt lock.
.NOTPARALLEL:
.PHONY: build command library extension wheel node demo check test test-tools test-install torture fuzz
.PHONY: windows test-windows check-platforms lint generate check-generated generators clean

build: $(VENV)/ready
	$(NEED) $(PHP_TOOLS)
	scripts/build.sh $(PROFILE) $(PARTS)

# One part alone, for a machine that lacks the others' tools.
command library:
	$(NEED) build-essential
	scripts/build.sh $(PROFILE) $@

extension:
	$(NEED) $(PHP_TOOLS)
	scripts/build.sh $(PROFILE) $@

wheel: $(VENV)/ready
	$(NEED) build-essential
	scripts/build.sh $(PROFILE) $@

node: $(NODE_TOOLS)
	$(NEED) build-essential
	scripts/build.sh $(PROFILE) $@

# Debian 12's own Node is too old, so it is not installed for you.
$(NODE_TOOLS): bindings-node/package-lock.json
	@command -v npm >/dev/null || { echo "This step needs Node 20.19 or later, and npm" >&2; exit 1; }
	cd bindings-node && npm ci --engine-strict --ignore-scripts --no-audit --no-fund
	touch $@

$(VENV)/ready: tests/requirements.txt
	$(NEED) python3-venv
	@echo "Installing Python's build and test tools into build/venv"
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

demo: build
	$(CC) $(C_FLAGS) examples/demo/racer.c -Ldist/lib -ljoblock -Wl,-rpath,$(CURDIR)/dist/lib -o build/racer
	@PATH="$(CURDIR)/dist/bin:$(VENV)/bin:$$PATH" examples/demo/race.sh build/racer dist/php/joblock.so $(TARBALL)
	@PATH="$(CURDIR)/dist/bin:$$PATH" examples/demo/report.sh "$(CURDIR)/build/report.html"

# The essentials, on a directory, and so with no server.
check: PROFILE = dev
check: build
	$(NEED) strace tzdata util-linux
	cargo test --locked --quiet --workspace --tests -- --skip simulation
	$(PYTEST) --quiet --quick $(TESTS)

test torture: PARTS = all-and-node
test: $(NODE_TOOLS) build test-tools
	cargo test --locked --workspace
	$(PYTEST) --ignore=tests/install --ignore=tests/release $(TESTS)

test-tools:
	$(NEED) bindfs libfcgi-bin php-fpm prometheus prometheus-node-exporter strace util-linux valgrind
	$(NEED) galera-4 iproute2 libfaketime mariadb-server nftables openssl pgbouncer pgpool2 postgresql
	$(NEED) composer php-laravel-framework php-symfony-dotenv php-symfony-framework-bundle php-symfony-lock php-symfony-yaml phpunit
	$(NEED) binutils busybox-static chromium cron curl python3-dev systemd tzdata

torture: $(NODE_TOOLS) build test-tools
	$(VENV)/bin/pytest --long -s tests/torture

fuzz:
	$(NEED) build-essential util-linux
	scripts/fuzz.sh $(FUZZ_SECONDS) postgres mysql urls formats

test-install: build test-tools
	$(NEED) autoconf git man-db pkg-config
	$(VENV)/bin/pytest tests/install $(TESTS)

windows: $(VENV)/ready
	$(NEED) build-essential gcc-mingw-w64-x86-64
	PATH="$(VENV)/bin:$$PATH" scripts/windows/build.sh $(PROFILE)

test-windows: windows
	$(NEED) mariadb-server openssl postgresql util-linux $(WINE)
	PATH="$(VENV)/bin:$$PATH" scripts/windows/test.sh $(TESTS)

check-platforms:
	$(NEED) build-essential
	scripts/check-platforms.sh

lint: $(VENV)/ready $(NODE_TOOLS) check-generated
	$(NEED) shellcheck
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(NODE_BIN)/tsc --project bindings-node --noEmit
	$(NODE_BIN)/eslint --config bindings-node/eslint.config.mjs --max-warnings 0 $(NODE_SOURCES)
	$(NODE_BIN)/prettier --config bindings-node/package.json --check $(NODE_SOURCES)
	git ls-files '*.php' | xargs -n 1 php -l
	git ls-files '*.sh' .ci/run | xargs shellcheck
	git ls-files '*.c' | grep -v -e windows/ -e threaded_server | xargs $(CC) $(C_FLAGS) -fsyntax-only

# Each is FILE:EXAMPLE, where the Cargo example prints the file. The header is made from the setters.
GENERATED := ffi/src/setters.rs:setters include/joblock.h:header \
	bindings-python/python/joblock/_option_types.py:option_types \
	bindings-php/stubs/joblock.stub.php:stub bindings-node/lib/option-types.ts:option_interfaces
GENERATORS := $(or $(CARGO_TARGET_DIR),target)/debug/examples

generate: generators
	@for pair in $(GENERATED); do \
		$(GENERATORS)/$${pair#*:} > build/generated || exit; \
		cmp -s build/generated $${pair%:*} || cp -v build/generated $${pair%:*}; \
	done

check-generated: generators
	@for pair in $(GENERATED); do \
		$(GENERATORS)/$${pair#*:} | diff $${pair%:*} - || \
			{ echo "$${pair%:*} is stale: run make generate"; exit 1; }; \
	done

# With the whole workspace, the dependencies are those that `make check` has compiled.
generators:
	$(NEED) $(PHP_TOOLS)
	cargo build --locked --quiet --workspace $(foreach pair,$(GENERATED),--example $(lastword $(subst :, ,$(pair))))
	@mkdir -p build

clean:
	rm -rf bindings-node/node_modules build dist target

include scripts/install.mk
include packaging/release.mk
