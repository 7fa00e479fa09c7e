package frame

import "golang.org/x/arch/x86/x86asm"

// MaxCallBytes is the length of the longest call of x86-64, without a prefix.
const MaxCallBytes = 7

// EndsInCall reports whether the last of some x86-64 instructions may be a call.
func EndsInCall(before []byte) bool {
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
