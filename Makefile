VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# Where the tests' programs from conda-forge are kept.
export PROFFS_TEST_TOOLS ?= /var/cache/proffs-test
export PATH := $(PROFFS_TEST_TOOLS)/rust/bin:$(PROFFS_TEST_TOOLS)/golangci-lint/bin:$(PATH)

# sudo resets the environment; the tests need the same Go, compilers and downloaded modules.
ifneq ($(shell id -u),0)
AS_ROOT = sudo env "PATH=$$PATH:/usr/sbin:/sbin" "CI=$$CI" "PROFFS_TEST_TOOLS=$$PROFFS_TEST_TOOLS" \
	"RUSTUP_HOME=$${RUSTUP_HOME:-$$HOME/.rustup}" "GOMODCACHE=$$(go env GOMODCACHE)" GOFLAGS=-buildvcs=false
endif

.PHONY: build demo test lint bench prerequisites clean

build:
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-X main.release=$(VERSION)' -o bin/proffs ./cmd/proffs

demo: build
	@.ci/install gcc libc6-dev util-linux
	gcc -O2 -g -o bin/matmul testdata/demo/matmul.c
	@$(AS_ROOT) unshare --pid --fork --kill-child --mount-proc bash testdata/demo/demo.sh bin

# Modules are downloaded first, so that none in the user's cache is root's. One package at a time keeps the tests'
# workloads from competing.
test: prerequisites
	go mod download
	$(AS_ROOT) go test -race -p 1 -timeout 60m ./...

lint:
	.ci/lint

bench: prerequisites
	go mod download
	$(AS_ROOT) go run ./cmd/proffs/internal/bench

prerequisites:
	@.ci/install

clean:
	rm -rf bin
