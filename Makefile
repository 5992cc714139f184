# A source archive needs no Node.js. One from elsewhere has npm inside, and conflicts with Debian's.
NPM_PACKAGES := $(if $(wildcard web/page.html)$(shell command -v npm),,nodejs npm)
BUILD_PACKAGES = build-essential cmake pkg-config libarchive-dev libdw-dev libedit-dev libelf-dev \
	libiberty-dev libjansson-dev libncurses-dev libprotobuf-c-dev libsqlite3-dev libtommath-dev \
	libxxhash-dev libzstd-dev nettle-dev protobuf-c-compiler zlib1g-dev $(NPM_PACKAGES)
STATIC_PACKAGES = libacl1-dev libbz2-dev liblz4-dev liblzma-dev libxml2-dev
DIST_PACKAGES = $(STATIC_PACKAGES) git
NODE_PACKAGES = erlang-nox python3
# ClickHouse is unpacked rather than installed, which would start it.
CLICKHOUSE_LIBRARIES = libboost-filesystem1.74.0 libboost-program-options1.74.0 libcapnp-0.9.2 libcctz2 \
	libcpuinfo0 libdouble-conversion3 libfarmhash0 libicu72 libjemalloc2 libmariadb3 libmetrohash1 \
	libpocodata80 libpocodataodbc80 libpocofoundation80 libpocomongodb80 libpoconet80 libpoconetssl80 \
	libpocoutil80 libpocoxml80 librdkafka1 libre2-9 libreadline8 tzdata
TEST_PACKAGES = $(CLICKHOUSE_LIBRARIES) $(DIST_PACKAGES) $(NODE_PACKAGES) chromium elixir \
	erlang-common-test erlang-dev erlang-jiffy firefox-esr fonts-dejavu-core gdb libcmocka-dev man-db \
	qemu-user-static rebar3 sqlite3 time tmux zstd
LINT_PACKAGES = clang-format clang-tidy elixir erlang-dialyzer shellcheck mypy pyflakes3
PREFIX ?= /usr/local
JOBS := $(shell nproc)

.PHONY: all deps install static dist demo test-deps test lint-deps lint bench clean

all:
	@cmake -S . -B build --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build -j $(JOBS) -- --no-print-directory

deps:
	@tools/install-packages $(BUILD_PACKAGES)

install: all
	@DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)" --strip

static:
	@tools/install-packages $(BUILD_PACKAGES) $(STATIC_PACKAGES)
	@cmake -S . -B build --log-level=WARNING -DBEAMHEAP_LIBRARY_FOLDER="$(abspath $(LIBRARY_FOLDER))" $(CMAKE_FLAGS) >/dev/null
	@rm -f build/beamheap-static
	@cmake --build build -j $(JOBS) --target beamheap-static >/dev/null

dist:
	@tools/install-packages $(BUILD_PACKAGES) $(DIST_PACKAGES)
	@$(MAKE) --no-print-directory all >/dev/null
	@packaging/dist dist

demo:
	@tools/install-packages $(BUILD_PACKAGES) erlang-nox
	@echo "building, which takes a minute or two the first time" >&2
	@$(MAKE) --no-print-directory all >/dev/null
	@tools/demo

test-deps:
	@tools/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@tools/install-erlang
	@tools/unpack-debian --alone amd64 experimental libc6 >/dev/null
	@tools/unpack-debian --alone amd64 bookworm runsc >/dev/null
	@tools/unpack-debian --alone amd64 trixie runsc >/dev/null

test: test-deps
	@$(MAKE) --no-print-directory all CMAKE_FLAGS=-DBEAMHEAP_WERROR=ON >/dev/null
	@cmake -S . -B build-sanitized -DBEAMHEAP_WERROR=ON -DBEAMHEAP_SANITIZE=ON -DBEAMHEAP_TESTS=ON >/dev/null
	@cmake --build build-sanitized -j $(JOBS) >/dev/null
	@cmake -S . -B build-threads -DBEAMHEAP_SANITIZE_THREADS=ON >/dev/null
	@cmake --build build-threads -j $(JOBS) >/dev/null
	@tests/run

lint-deps:
	@tools/install-packages $(BUILD_PACKAGES) erlang-dev libcmocka-dev $(LINT_PACKAGES)

lint: lint-deps
	@tools/lint

bench:
	@tools/install-packages $(BUILD_PACKAGES) $(NODE_PACKAGES) chromium git heaptrack time
	@$(MAKE) --no-print-directory all >/dev/null
	@bench/run

clean:
	rm -rf build build-* dist web/dist
