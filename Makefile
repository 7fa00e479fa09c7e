VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= /usr/local
ARCHITECTURES ?= amd64 arm64

PACKAGING = cmd/proffs/packaging
NFPM_VERSION = v2.48.0
NFPM = .tools/nfpm-$(NFPM_VERSION)/nfpm
SOURCES = Makefile LICENSE go.mod go.sum \
	$(shell find cmd collector fs internal jit resolve -name testdata -prune -o -type f ! -name '*_test.go' ! -name '.*' -print)

# Where the tests' programs from conda-forge are kept.
export PROFFS_TEST_TOOLS ?= /var/cache/proffs-test
export PATH := $(PROFFS_TEST_TOOLS)/rust/bin:$(PROFFS_TEST_TOOLS)/golangci-lint/bin:$(PATH)

# sudo resets the environment; the tests need the same Go, compilers and downloaded modules.
ifneq ($(shell id -u),0)
AS_ROOT = sudo env "PATH=$$PATH:/usr/sbin:/sbin" "CI=$$CI" "PROFFS_TEST_TOOLS=$$PROFFS_TEST_TOOLS" "PROFFS_TEST_ALL=$$PROFFS_TEST_ALL" \
	"RUSTUP_HOME=$${RUSTUP_HOME:-$$HOME/.rustup}" "GOMODCACHE=$$(go env GOMODCACHE)" GOFLAGS=-buildvcs=false
endif

# $(call compile,DIR,ENVIRONMENT) writes DIR/proffs, and DIR/copyright with the notices that must go with it.
define compile
@command -v go >/dev/null || { echo "$(1)/proffs must be built, and go is not on PATH; with Go 1.26, run make without sudo first" >&2; exit 1; }
@mkdir -p $(1) && $(2) $(PACKAGING)/copyright.sh >$(1)/copyright.new && mv -f $(1)/copyright.new $(1)/copyright
$(2) CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-X main.release=$(VERSION)' -o $(1)/proffs ./cmd/proffs
endef

.PHONY: build install uninstall package demo test-short test test-fresh test-guests test-unwinder test-all test-downloads lint bench prerequisites clean

build:
	$(call compile,bin)

# After `make` these are up to date, so `sudo make install` needs no Go and leaves nothing of root's in the checkout.
bin/proffs bin/copyright &: $(SOURCES)
	$(call compile,bin)

install: bin/proffs bin/copyright
	@PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" $(PACKAGING)/install.sh install bin

uninstall:
	@PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" $(PACKAGING)/install.sh uninstall

package: $(ARCHITECTURES:%=package-%)

package-%: build $(NFPM)
	$(call compile,dist/$*,GOARCH=$*)
	@VERSION='$(VERSION)' $(PACKAGING)/package.sh $(NFPM) $* dist/$*

$(NFPM):
	GOBIN="$(CURDIR)/$(@D)" CGO_ENABLED=0 go install -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# The packages come before the build, since Go needs ca-certificates to download modules.
demo:
	@.ci/install ca-certificates gcc libc6-dev mount util-linux
	$(call compile,bin)
	gcc -O2 -g -o bin/matmul testdata/demo/matmul.c
	@$(AS_ROOT) unshare --pid --fork --kill-child --mount-proc bash testdata/demo/demo.sh bin

test-short:
	go test -short ./...

test: prerequisites
	@$(MAKE) --no-print-directory test-downloads
	$(AS_ROOT) .ci/test

# What the tests would otherwise download as root, into the user's module cache.
test-downloads: $(NFPM)
	go mod download
	go -C testdata/otlpreceiver mod download

# FRESH holds arguments, as in: make test-fresh FRESH="-u root 'make demo'"
test-fresh:
	.ci/fresh $(FRESH)

# As in: make test-guests GUESTS='amd64-5.10 arm64-6.12-16k' SCRIPTS='splits|probes'
test-guests:
	@.ci/install ca-certificates clang lld openjdk-17-jdk-headless libc6-dev-arm64-cross libstdc++-12-dev-arm64-cross
	.ci/guest/test

# The unwinder against a shadow stack, for ten times as long as in `make test`.
test-unwinder: prerequisites
	go test ./resolve/internal/singlestep -v -timeout 60m -instructions 12000000

test-all: export PROFFS_TEST_ALL = 1
test-all: test test-unwinder
	.ci/fresh

lint:
	.ci/lint

bench: prerequisites
	@.ci/install postgresql redis-server heaptrack
	@.ci/install --conda-forge py-spy rbspy
	go mod download
	$(AS_ROOT) go run ./cmd/proffs/internal/bench

prerequisites:
	@.ci/install

clean:
	rm -rf bin dist .tools
