package vm

import (
	"encoding/binary"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/proffs/proffs/jit/internal/mutf8"
)

func TestClassName(t *testing.T) {
	for internal, want := range map[string]string{
		"java/util/HashMap$Node":                            "java.util.HashMap$Node",
		"a/Shop$$Lambda$14+0x0000000800c01234":              "a.Shop$$Lambda",
		"a/Shop$$Lambda+0x800000002":                        "a.Shop$$Lambda",
		"java/lang/invoke/LambdaForm$MH+0x00007f0a3c000400": "java.lang.invoke.LambdaForm$MH",
		"a/Job12+0x7f":                                      "a.Job12", "a/Shop$$Lambda$14": "a.Shop$$Lambda", "a+0xyz": "a+0xyz", "a+0x": "a+0x",
	} {
		if got := className(internal); got != want {
			t.Errorf("%s: got %s, want %s", internal, got, want)
		}
	}
}

func TestUnsigned(t *testing.T) {
	for _, test := range []struct {
		major int
		raw   string
		want  uint32
	}{
		{17, "\x00", 0}, {17, "\xbf", 191}, {17, "\xc0\x00", 192}, {17, "\xc1\x02", 193 + 2*64},
		{21, "\x01", 0}, {21, "\xbf", 190}, {21, "\xc0\x01", 191}, {25, "\xc1\x03", 192 + 2*64},
	} {
		s := newStream([]byte(test.raw), test.major)
		if got := s.unsigned(); got != test.want || s.short || len(s.rest) > 0 {
			t.Errorf("%+v: got %d, %+v", test, got, s)
		}
	}
}

func TestLines(t *testing.T) {
	// Bytecode 0 is at line 20, 4 at 21, and 44 back at 19.
	table := decodeLines([]byte{0xff, 0, 40, 4<<3 | 1, 0xff, 80, 3, 0}, 17)
	for bci, want := range map[int32]int32{-1: 0, 0: 20, 3: 20, 4: 21, 43: 21, 44: 19, 999: 19} {
		if got := table.at(bci); got != want {
			t.Errorf("bytecode %d: got line %d, want %d", bci, got, want)
		}
	}
	if table := decodeLines([]byte{0xff, 0, 40}, 17); table != nil {
		t.Errorf("a table without its end gave %v", table)
	}
}

func TestScopes(t *testing.T) {
	methods := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, 0xa0), 0xb0)
	got, err := decodeScopes([]byte{0xff, 0, 1, 8, 1, 2, 0}, methods, 4, 17)
	if want := []Scope{{0xb0, -1}, {0xa0, 7}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for name, data := range map[string][]byte{"a cycle": {0, 1, 1, 1}, "no such method": {0, 0, 3, 1}, "cut short": {0, 0, 1}} {
		if got, err := decodeScopes(data, methods, 1, 17); err == nil {
			t.Errorf("%s gave %v", name, got)
		}
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte{0xff, 0, 1, 8, 1, 2, 0, 0}, uint8(4), true)
	f.Fuzz(func(t *testing.T, data []byte, at uint8, newer bool) {
		major := 17
		if newer {
			major = 25
		}
		decodeLines(data, major).at(int32(at))
		if scopes, err := decodeScopes(data, data, uint64(at), major); err == nil && at != 0 && len(scopes) == 0 {
			t.Error("no scope and no error")
		}
		(&debugLayout{size: 16, offset: field{0, 4}, scopes: field{4, 4}}).find(data, int64(at), newer)
		perfCounters(data)
		decodeFieldArray(data)
		decodeFieldStream(data)
		if name := className(mutf8.Decode(data)); utf8.Valid(data) && !utf8.ValidString(name) {
			t.Errorf("%q became %q", data, name)
		}
	})
}
