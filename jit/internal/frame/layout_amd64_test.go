package frame

import (
	"encoding/hex"
	"testing"
)

func decode(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestShapeAt(t *testing.T) {
	bare, pushed := layout{known: true}, layout{known: true, above: 8, savedFP: true}
	for _, c := range []struct {
		what, text string
		want       layout
	}{
		{"V8's check before the prologue", "488b59f8f64335010f85f26fe41f554889e5", bare},
		{"after push rbp", "4889e5565750", pushed},
		{"after the prologue", "5657504883ec20", layout{}},
		{"before the frame is left", "488be55dc3", layout{}},
		{"at pop rbp", "5d4883f9027f03c21000", pushed},
		{"V8's check after pop rbp", "4883f9027f03c21000", bare},
		{"a loop with no frame", "48ffcf75fbc3", bare},
		{"a call", "ffd0c3", layout{}},
		{"a jump over a return", "eb01c3ffd0", layout{}},
		{"a jump over a call", "eb02ffd0c3", bare},
		{"a jump out of sight", "eb80c3", layout{}},
		{"a jump to itself", "ebfec3", layout{}},
		{"rbp saved as a plain register", "5553", layout{}},
		{"AVX", "c5fb58c1c3", layout{}},
		{"cut short", "48", layout{}},
	} {
		if got := layoutAt(decode(t, c.text), 0); got != c.want {
			t.Errorf("%s: %+v, want %+v", c.what, got, c.want)
		}
	}
}

// The shapes known by size must agree with what the trampolines' own instructions say.
func TestTrampolineShape(t *testing.T) {
	for _, form := range []struct {
		text    string
		offsets []uint64 // of the instructions from which the code can be followed
	}{
		{"554889e5ffd15dc3", []uint64{0, 1, 6, 7}},
		{"f30f1efa554889e5ffd15dc3", []uint64{0, 4, 5, 10, 11}},
		{"4883ec08ffd14883c408c3", []uint64{6, 10}},
		{"f30f1efa4883ec08ffd14883c408c3", []uint64{10, 14}},
	} {
		text := decode(t, form.text)
		for _, offset := range form.offsets {
			if got, want := trampolineLayout(uint64(len(text)), offset), layoutAt(text, int(offset)); got != want || !got.known {
				t.Errorf("%s at %d: %+v, want %+v", form.text, offset, got, want)
			}
		}
	}
	if trampolineLayout(40, 6).known {
		t.Error("a trampoline of a new size has a known shape")
	}
}
