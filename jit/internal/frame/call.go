package frame

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
)

// MaxCallBytes is the length of the longest call, without a prefix.
const MaxCallBytes = 7

// EndsInCall reports whether the last of some instructions may be a call.
func EndsInCall(arch code.Arch, before []byte) bool {
	if arch == code.ARM64 {
		return a64.Decode(before[max(len(before)-a64.Size, 0):]).IsCall()
	}
	if n := len(before); n >= 5 && before[n-5] == 0xe8 {
		return true
	}
	// An indirect call is 0xff with 2 in the middle of the next byte, and then up to five bytes of address.
	for length := 2; length <= min(len(before), MaxCallBytes); length++ {
		if b := before[len(before)-length:]; b[0] == 0xff && b[1]>>3&7 == 2 {
			if inst, err := x86asm.Decode(b, 64); err == nil && inst.Len == length {
				return true
			}
		}
	}
	return false
}
