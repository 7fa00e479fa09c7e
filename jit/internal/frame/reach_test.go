package frame

import "testing"

func TestReach(t *testing.T) {
	for text, want := range map[string]int{
		"\x90\xc5\xf8\x77\x90":         5, // nop; vzeroupper; nop
		"\x90\xc3\x90":                 2, // nop; ret; nop
		"\x74\x02\xeb\x10\x90\xcc\x90": 6, // je over the jmp; jmp away; nop; int3; nop
		"\x74\x10\xeb\x10\x90":         4, // je away; jmp away; nop
		"\x90\xe8\x00":                 1, // nop; part of a call
	} {
		if got := Reach([]byte(text)); got != want {
			t.Errorf("%x: got %d, want %d", text, got, want)
		}
	}
}
