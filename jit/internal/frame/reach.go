package frame

import "golang.org/x/arch/x86/x86asm"

// Reach returns how many bytes of some x86-64 code its first instruction leads to without leaving it. What follows those is
// entered only from elsewhere.
func Reach(text []byte) int {
	at, furthest := 0, 0
	for at < len(text) {
		inst, ok := decodeFirst(text[at:])
		if !ok {
			break
		}
		at += inst.Len
		if distance, direct := inst.Args[0].(x86asm.Rel); direct && inst.Op != x86asm.CALL && at+int(distance) < len(text) {
			furthest = max(furthest, at+int(distance))
		}
		if ends := inst.Op == x86asm.JMP || inst.Op == x86asm.RET || inst.Op == x86asm.INT; ends && furthest < at {
			break
		}
	}
	return at
}
