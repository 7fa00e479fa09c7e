package ilmap

import (
	"bytes"
	"cmp"
	"slices"
	"testing"
)

// Each is the sizes and a map of a prologue, then IL 4 from offset 9 on, and a call.
const (
	inNibbles = "\x06" + "\x03\x01\x19\x27\x71\x0a"
	packed    = "\x06" + "\x33\x02\x40\xcc\x17\x07"
)

// precompiled is an image of some version, in which the functions 0 and 9 share a map.
func precompiled(version byte, debugInfo string) []byte {
	image := []byte("RTR\x00" + string(version) + "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00" +
		"\x69\x00\x00\x00\x1c\x00\x00\x00\x00\x00\x00\x00")
	right := byte(3 + len(debugInfo))
	image = append(image, 10<<3, 1, right<<3|3<<1, 0, 0)
	return append(append(image, debugInfo...), 9<<3, (right-2)<<1)
}

func TestMaps(t *testing.T) {
	want := []Entry{{0, -2}, {9, 4}}
	for _, c := range []struct {
		format              Format
		version             byte
		encoded, patchpoint string
	}{
		{Nibbles, 9, inNibbles, "12345678\x01\x00\x00\x00" + string(make([]byte, 24))},
		{Packed, 16, packed, "1234567812345678\x01\x00\x00\x00" + string(make([]byte, 24))},
	} {
		for _, before := range []string{"\x00", "\x03" + c.patchpoint + "\x02\x00\x00\x00ab"} {
			if got, err := Compiled(bytes.NewReader([]byte(before+c.encoded)), c.format); !slices.Equal(got, want) {
				t.Errorf("format %d, after %q: got %v, %v", c.format, before, got, err)
			}
		}
		for function := range uint32(11) {
			got, err := Precompiled(bytes.NewReader(precompiled(c.version, c.encoded)), 0, function)
			if err != nil || slices.Equal(got, want) != (function%9 == 0) {
				t.Errorf("version %d, function %d: got %v, %v", c.version, function, got, err)
			}
		}
	}
}

func FuzzMaps(f *testing.F) {
	f.Add([]byte("\x00"+inNibbles), uint32(0))
	f.Add([]byte("\x00"+packed), uint32(0))
	f.Add(precompiled(9, inNibbles), uint32(9))
	f.Add(precompiled(16, packed), uint32(0))
	f.Fuzz(func(t *testing.T, data []byte, function uint32) {
		check := func(entries []Entry, err error) {
			if err != nil && entries != nil || !slices.IsSortedFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Code, b.Code) }) {
				t.Errorf("got %v, %v", entries, err)
			}
		}
		check(Compiled(bytes.NewReader(data), Nibbles))
		check(Compiled(bytes.NewReader(data), Packed))
		check(Precompiled(bytes.NewReader(data), 0, function))
	})
}
