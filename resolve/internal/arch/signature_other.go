//go:build !arm64

package arch

// arm64AddressMask is that of the usual address space, for tests on another machine.
func arm64AddressMask() uint64 { return 1<<48 - 1 }
