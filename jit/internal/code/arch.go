package code

import "runtime"

// Arch is a CPU architecture. It is a value, so that one machine can test the frames of both.
type Arch uint8

// The architectures.
const (
	AMD64 Arch = iota
	ARM64
)

// Host is the architecture that this program was built for, and so that of the runtimes that it reads.
var Host = map[string]Arch{"amd64": AMD64, "arm64": ARM64}[runtime.GOARCH]

func (a Arch) String() string { return [...]string{"x86-64", "arm64"}[a] }

// CodeAddress takes arm64's pointer authentication code off a return address.
func (a Arch) CodeAddress(word uint64) uint64 {
	if a == ARM64 {
		return word & (1<<48 - 1)
	}
	return word
}
