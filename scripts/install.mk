# `make install`, and a target for each part. They build only what is missing or stale in dist/, so
# that `make command && sudo make install-command` does not need Cargo as root.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

ASK_PHP = $(shell $(or $(PHP_CONFIG),php-config) $(1))
PHP_API = $(notdir $(or $(call ASK_PHP,--extension-dir),$(error php-config gave no answer: install php-dev, or set PHP_CONFIG)))
# An extension loads only in the PHP version that it was built for, so each has its own directory.
PHP_EXTENSION_DIR ?= $(PREFIX)/lib/php/$(PHP_API)
FOR_THE_SYSTEM = $(filter /usr /usr/local,$(PREFIX:/=))
SYSTEM_INI_DIR = $(if $(FOR_THE_SYSTEM),$(call ASK_PHP,--ini-dir))
PHP_INI_DIR ?= $(or $(SYSTEM_INI_DIR),$(PREFIX)/etc/php/conf.d)

VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SOURCES_OF = Cargo.toml Cargo.lock $(shell find core $(1) -name '*.rs' -o -name '*.sql' -o -name '*.py' -o -name '*.pyi' -o -name Cargo.toml)

.PHONY: install install-command install-library install-extension install-store

install: install-command install-library install-extension

# Root's first run would create it, but not once the root file system is read-only.
STORE = $(DESTDIR)/var/lib/joblock
install-store:
	$(if $(FOR_THE_SYSTEM),[ -e "$(STORE)" ] || [ "$$(id -u)" != 0 ] || install -d -m 0770 "$(STORE)")

install-command: dist/.made/command.$(PROFILE) install-store
	install -D dist/bin/joblock "$(DESTDIR)$(BINDIR)/joblock"
	install -Dm 644 -t "$(DESTDIR)$(DATADIR)/man/man1" dist/share/*.1
	install -Dm 644 dist/share/joblock.bash "$(DESTDIR)$(DATADIR)/bash-completion/completions/joblock"
	install -Dm 644 -t "$(DESTDIR)$(DATADIR)/zsh/site-functions" dist/share/_joblock
	install -Dm 644 -t "$(DESTDIR)$(DATADIR)/fish/vendor_completions.d" dist/share/joblock.fish

install-library: dist/.made/library.$(PROFILE) install-store
	install -Dm 644 -t "$(DESTDIR)$(INCLUDEDIR)" include/joblock.h
	install -Dm 644 -t "$(DESTDIR)$(LIBDIR)" dist/lib/libjoblock.a
	install dist/lib/libjoblock.so "$(DESTDIR)$(LIBDIR)/libjoblock.so.$(VERSION)"
	ln -sf libjoblock.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/libjoblock.so.0"
	ln -sf libjoblock.so.0 "$(DESTDIR)$(LIBDIR)/libjoblock.so"
	sed 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' ffi/joblock.pc.in | \
		install -Dm 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/joblock.pc"
	$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

install-extension: dist/.made/extension.$(PROFILE) install-store
	install -D dist/php/joblock.so "$(DESTDIR)$(PHP_EXTENSION_DIR)/joblock.so"
	echo 'extension="$(PHP_EXTENSION_DIR)/joblock.so"' | \
		install -Dm 644 /dev/stdin "$(DESTDIR)$(PHP_INI_DIR)/20-joblock.ini"
	install -Dm 644 -t "$(DESTDIR)$(DATADIR)/php/joblock" bindings-php/stubs/joblock.stub.php
	@echo "PHP loads joblock wherever it reads $(PHP_INI_DIR)/20-joblock.ini"

dist/.made/command.$(PROFILE): $(call SOURCES_OF,cli)
	$(MAKE) command

dist/.made/library.$(PROFILE): $(call SOURCES_OF,ffi) include/joblock.h
	$(MAKE) library

dist/.made/extension.$(PROFILE): $(call SOURCES_OF,bindings-php/src)
	$(MAKE) extension

dist/.made/wheel.$(PROFILE): $(call SOURCES_OF,cli bindings-python/src bindings-python/python) pyproject.toml
	$(MAKE) wheel

dist/.made/node.$(PROFILE): $(call SOURCES_OF,bindings-node/src) $(wildcard bindings-node/lib/*)
	$(MAKE) node

dist/.made/driver.$(PROFILE): $(call SOURCES_OF,tests/drivers/driver.rs)
	$(MAKE) build

# The tests ask about this with `make --question`.
.PHONY: fresh
fresh: $(patsubst %,dist/.made/%.$(PROFILE),command library extension wheel driver)
fresh: $(if $(wildcard dist/joblock-*.tgz),dist/.made/node.$(PROFILE))
