# PROFILE=dev builds faster. TEST=word runs the tests whose names hold that word; BENCH=word likewise.
PG_CONFIG ?= pg_config
PROFILE ?= release
CARGO_TARGET_DIR ?= target
export PG_CONFIG

BUILT = $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
SO = $(if $(filter Darwin,$(shell uname)),dylib,so)
# These are expanded when a recipe runs, after its packages have been installed.
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
PG_DIST = dist/postgres-$(PG_MAJOR)
PG_CARGO = PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" cargo
PG_LIB = $(DESTDIR)$(shell $(PG_CONFIG) --pkglibdir)
PG_EXTENSION = $(DESTDIR)$(shell $(PG_CONFIG) --sharedir)/extension
SUDO = $(shell test -n "$(DESTDIR)" -o -w "$(PG_LIB)" || echo sudo)

.PHONY: build build-pg install-pg demo test bench lint clean need-sqlite need-postgres need-tests need-lint need-bench
.NOTPARALLEL:

build: need-sqlite
	cargo build --locked --profile $(PROFILE) -p canary-sqlite
	@mkdir -p dist
	install -m 755 $(BUILT)/libcanary_sqlite.$(SO) dist/canary.$(SO)

build-pg: need-sqlite need-postgres
	$(PG_CARGO) build --locked --profile $(PROFILE) -p canary-pg --features pg$(PG_MAJOR)
	@mkdir -p $(PG_DIST)
	install -m 755 $(BUILT)/libcanary_pg.$(SO) $(PG_DIST)/canary.so
	install -m 644 pg-ext/canary.control sql/postgres/canary--*.sql $(PG_DIST)

install-pg: build-pg
	$(SUDO) install -d "$(PG_LIB)" "$(PG_EXTENSION)"
	$(SUDO) install -m 755 $(PG_DIST)/canary.so "$(PG_LIB)"
	$(SUDO) install -m 644 $(PG_DIST)/canary.control $(PG_DIST)/*.sql "$(PG_EXTENSION)"

demo: build
	@sqlite3 -bail -init /dev/null :memory: < sql/demo/demo.sql

test: build build-pg need-tests
	cargo test --locked --no-fail-fast -p canary-core -p canary-sqlite -p canary-tests -- $(TEST)

bench: build build-pg need-tests need-bench
	cargo bench --locked --profile bench-driver -p canary-tests -- $(BENCH)

lint: need-sqlite need-postgres need-tests need-lint
	cargo fmt --all --check
	$(PG_CARGO) clippy --locked --workspace --all-targets --features canary-pg/pg$(PG_MAJOR) -- -D warnings
	shellcheck .ci/run .ci/need

clean:
	rm -rf dist $(CARGO_TARGET_DIR)

need-sqlite need-postgres need-tests need-lint need-bench:
	@.ci/need $(@:need-%=%)
