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
		{"before the frame is left", "488be55dc3", layout{framed: true}},
		{"at pop rbp", "5d4883f9027f03c21000", pushed},
		{"V8's check after pop rbp", "4883f9027f03c21000", bare},
		{"a loop with no frame", "48ffcf75fbc3", bare},
		{"a call", "ffd0c3", layout{}},
		{"a jump over a return", "eb01c3ffd0", layout{}},
		{"a jump over a call", "eb02ffd0c3", bare},
		{"a jump out of sight", "eb80c3", layout{}},
		{"a jump to itself", "ebfec3", layout{}},
		{"rbp saved as a plain register", "5553", layout{}},
		{"AVX", "c5fb58c1c4e37905430801c5f87762f1fd4858442401c3", bare},
		{"Erlang's tail call", "eb00eb06000000000000554889e5", bare},
		{"Erlang's call", "ffd0c9c3", layout{framed: true}},
		{"a return on the other branch", "7402ffe0c3", bare},
		{"a frame with no frame pointer", "ffd04883c418c3", layout{known: true, above: 24}},
		{"a call that does not return, and the next function", "ffd0554889e5", layout{}},
		{".NET's prologue", "55534883ec10488d6c2418", bare},
		{"rbp borrowed", "5531ed5dc3", bare},
		{"rbp loaded", "488b2bc9c3", layout{}},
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

func TestTraceSpill(t *testing.T) {
	const grow, shrink, shrinkBoth, jump = "4883c4f0", "4883c410", "4883c430", "ebfe"
	for _, c := range []struct {
		what, text   string
		offset, want uint64
	}{
		{"a loop, at its head", grow + jump, 0, 0},
		{"a loop", grow + jump, 4, 16},
		{"a linked trace", grow + shrink + jump, 4, 16},
		{"a linked trace, at its jump", grow + shrink + jump, 8, 0},
		{"a side trace, at its head", grow + shrinkBoth + jump, 0, 32},
		{"a side trace", grow + shrinkBoth + jump, 4, 48},
	} {
		if got, ok := traceSpill(decode(t, c.text), c.offset); !ok || got != c.want {
			t.Errorf("%s: %d, %v; want %d", c.what, got, ok, c.want)
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\x74\x02\xff\xd0\xc5\xf8\x77\x5d\xc3"), 1)
	f.Fuzz(func(t *testing.T, text []byte, offset int) {
		if s := layoutAt(text, offset); s.known && (s.framed || int64(s.above) < 0 || s.savedFP && s.above < 8) {
			t.Errorf("%+v", s)
		}
		isPrologue(text)
		traceSpill(text, uint64(offset))
	})
}
