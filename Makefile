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

VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CARGO_TEST = cargo test --locked -p canary-core -p canary-sqlite -p canary-pg-client -p canary-tests
# Apart from the rest: its built-in SQLite would replace the system's in their build.
COMMAND_TEST = cargo test --locked -p canary-cli
HOSTS = $(CARGO_TARGET_DIR)/tmp/conformance
# Seconds of faults on each engine, calls on one connection, and the seed.
SOAK ?= 120 1000000 1
VENV = $(CARGO_TARGET_DIR)/venv
# As they are built, before auditwheel adds OpenSSL and gives them their tag.
WHEELS = $(CARGO_TARGET_DIR)/wheels
NEEDS = $(addprefix need-,sqlite command postgres tests packages frameworks lint bench)

.PHONY: build build-sqlite build-pg build-tests build-hosts install-pg dist demo test test-suite test-soak test-packages test-matrix soak bench lint clean $(NEEDS)
.NOTPARALLEL:

build: build-sqlite need-command
	CANARY_COMMAND= CANARY_PROFILE=$(PROFILE) cli/stage-command dist

build-sqlite: need-sqlite
	@mkdir -p dist
	CANARY_LIBRARY= CANARY_PROFILE=$(PROFILE) sqlite-ext/stage-library dist

build-pg: need-sqlite need-postgres
	$(PG_CARGO) build --locked --profile $(PROFILE) -p canary-pg --features pg$(PG_MAJOR)
	@mkdir -p $(PG_DIST)
	install -m 755 $(BUILT)/libcanary_pg.$(SO) $(PG_DIST)/canary.so
	install -m 644 pg-ext/canary.control sql/postgres/canary--*.sql $(PG_DIST)

install-pg: build-pg
	$(SUDO) install -d "$(PG_LIB)" "$(PG_EXTENSION)"
	$(SUDO) install -m 755 $(PG_DIST)/canary.so "$(PG_LIB)"
	$(SUDO) install -m 644 $(PG_DIST)/canary.control $(PG_DIST)/*.sql "$(PG_EXTENSION)"

dist: export CANARY_LIBRARY = dist/canary.$(SO)
dist: export CANARY_COMMAND = dist/canary
dist: build build-pg need-packages $(VENV)
	rm -rf dist/*.whl $(WHEELS)
	$(VENV)/bin/hatchling build --target wheel --directory $(WHEELS)
	$(VENV)/bin/auditwheel repair --wheel-dir dist $(WHEELS)/*.whl
	npm pack --silent --pack-destination dist
	cli/build-deb $(VERSION)
	pg-ext/build-deb $(PG_MAJOR) $(VERSION)

demo: build-sqlite
	@sqlite3 -bail -init /dev/null :memory: < sql/demo/demo.sql
	@! sqlite3 -init /dev/null :memory: < sql/demo/ledger.sql

test: test-suite $(if $(TEST),,test-soak test-packages)

build-tests: need-sqlite need-command need-tests
	$(CARGO_TEST) --no-run
	$(COMMAND_TEST) --no-run

# The two extensions around the conformance suite. Each reuses dependencies that are built anyway.
build-hosts: build-pg build-tests
	$(PG_CARGO) rustc --locked --profile $(PROFILE) -p canary-pg --features pg$(PG_MAJOR) --example conformance_postgres -- -C opt-level=0
	@mkdir -p $(HOSTS)
	install -m 755 $(CARGO_TARGET_DIR)/debug/examples/libconformance_sqlite.$(SO) $(HOSTS)/sqlite
	install -m 755 $(BUILT)/examples/libconformance_postgres.$(SO) $(HOSTS)/postgres

test-suite: build build-hosts
	$(COMMAND_TEST) -- $(TEST)
	$(CARGO_TEST) --no-fail-fast -- $(TEST)

test-soak: SOAK = 5 10000 1
test-soak soak: build build-pg need-tests
	$(CARGO_TEST) --test soak -- $(SOAK)

test-packages: dist need-tests need-frameworks
	$(CARGO_TEST) --test packages -- $(TEST)

test-matrix: test-suite
	tests/matrix

bench: dist need-tests need-bench
	cargo bench --locked --profile bench-driver -p canary-tests -- $(BENCH)

lint: need-sqlite need-command need-postgres need-tests need-packages need-lint $(VENV) .ci/node_modules
	cargo fmt --all --check
	$(PG_CARGO) clippy --locked --workspace --all-targets --features canary-pg/pg$(PG_MAJOR) -- -D warnings
	shellcheck $$(git grep -lE '^#!.*\b(ba)?sh$$' -- ':!*.rs' ':!*.md')
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	.ci/node_modules/.bin/eslint --config .ci/eslint.config.js .ci sqlite-ext/node tests
	.ci/node_modules/.bin/tsc --project .ci

$(VENV): .ci/requirements.txt
	/usr/bin/python3 -m venv $@ && $@/bin/pip install --quiet --requirement $< && touch $@ || { rm -rf $@; false; }

.ci/node_modules: .ci/package-lock.json
	cd .ci && npm ci --silent && touch node_modules

clean:
	rm -rf dist $(CARGO_TARGET_DIR) .ci/node_modules

$(NEEDS):
	@.ci/need $(@:need-%=%)
