CARGO_TARGET_DIR ?= $(top_builddir)/target
JOBLOCK_PROFILE ?= release
JOBLOCK_BUILT = $(CARGO_TARGET_DIR)/$(JOBLOCK_PROFILE:dev=debug)

$(phplibdir)/joblock.so: $(shell find $(srcdir)/src $(srcdir)/../core/src -type f) $(srcdir)/../Cargo.lock
	PHP="$(PHP_EXECUTABLE)" PHP_CONFIG="$(JOBLOCK_PHP_CONFIG)" $(CARGO) build --locked \
		--profile $(JOBLOCK_PROFILE) --manifest-path $(srcdir)/Cargo.toml --target-dir $(CARGO_TARGET_DIR)
	mkdir -p $(phplibdir)
	cp $(JOBLOCK_BUILT)/libjoblock_php.$(if $(filter Darwin,$(shell uname)),dylib,so) $@
