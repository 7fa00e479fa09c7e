package v8

import (
	"encoding/binary"
	"slices"
	"testing"
)

func TestPositions(t *testing.T) {
	outer, inner := newPosition(40, -1), newPosition(7, 2)
	for _, flagsInOffsets := range []bool{false, true} {
		// A statement at 3, and an expression at 10 that is earlier in its script.
		statement, expression := binary.AppendVarint(nil, 3), binary.AppendVarint(nil, -7-1)
		if flagsInOffsets {
			statement, expression = []byte{3<<2 | 3}, []byte{7<<2 | 2}
		}
		encoded := slices.Concat(binary.AppendVarint(statement, int64(outer)), binary.AppendVarint(expression, int64(inner-outer)))
		table, ok := parsePositions(encoded, flagsInOffsets)
		for offset, want := range map[int32]position{-1: 0, 2: 0, 3: outer, 9: outer, 10: inner, 1000: inner} {
			if got := table.at(offset); !ok || got != want {
				t.Errorf("flags %v: at %d is %#x, want %#x", flagsInOffsets, offset, got, want)
			}
		}
		if _, ok := parsePositions(encoded[:len(encoded)-1], flagsInOffsets); ok {
			t.Error("a table that is cut short is accepted")
		}
	}
	if inner.inScript() != 7 || inner.inlining() != 2 || newPosition(-1, 5).inScript() != -1 {
		t.Errorf("%#x is at %d in %d", inner, inner.inScript(), inner.inlining())
	}
}

func FuzzPositions(f *testing.F) {
	f.Add([]byte{6, 0xa4, 1, 15, 3}, false)
	f.Fuzz(func(t *testing.T, encoded []byte, flagsInOffsets bool) {
		table, _ := parsePositions(encoded, flagsInOffsets)
		if !slices.IsSortedFunc(table, func(a, b positionEntry) int { return int(a.offset) - int(b.offset) }) {
			t.Errorf("offsets fall: %v", table)
		}
	})
}

// Opcode 4 has no operand, and 5 has one.
var toySizes = bytecodeSizes{1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 5}

func TestBaselineOffsets(t *testing.T) {
	bytecode := []byte{5, 9, 0, 5, 9, 9, 1, 5, 9, 9, 9, 9, 4} // plain, wide and extra wide
	lengths := []byte{20, 4, 0, 0x80, 1, 6}
	offsets, ok := parseOffsets(lengths, bytecode, toySizes)
	for pc, want := range map[int32]int32{0: -1, 19: -1, 20: 0, 23: 0, 24: 6, 151: 6, 152: 12} {
		if got, found := offsets.at(pc); !ok || !found || got != want {
			t.Errorf("%d is at %d, want %d", pc, got, want)
		}
	}
	if _, found := offsets.at(158); found {
		t.Error("an offset beyond the code has bytecode")
	}
	if _, ok := parseOffsets(lengths[:len(lengths)-1], bytecode, toySizes); ok {
		t.Error("a table that leaves bytecode over is accepted")
	}
}

func FuzzBaselineOffsets(f *testing.F) {
	f.Add([]byte{20, 4, 1}, []byte{0, 5, 9, 9, 4}, []byte(toySizes))
	f.Fuzz(func(t *testing.T, lengths, bytecode, sizes []byte) {
		if offsets, ok := parseOffsets(lengths, bytecode, sizes); ok {
			if at, _ := offsets.at(21); int(at) >= max(len(bytecode), 1) {
				t.Errorf("%d is beyond the bytecode", at)
			}
		}
	})
}

func TestTranslationTakesRunsFromAnEarlierOne(t *testing.T) {
	const interpreted, literal, optimizedOut, runOf = 1, 38, 37, opMatchPrevious + 1
	first := []byte{opBegin, 0, 4, 4, interpreted, 20, 0, 0, 2, literal, 2, optimizedOut, interpreted, 6, 2, 0, 0}
	second := []byte{opBegin, byte(len(first)), 4, 4, interpreted, 3, 0, 0, 2, runOf + 3}
	d := translationDecoder{encoded: slices.Concat(first, second), budget: 100}
	for start, want := range map[int][]translatedFrame{0: {{0, 10}, {1, 3}}, len(first): {{0, -1}, {1, 3}}} {
		if got, ok := d.frames(start); !ok || !slices.Equal(got, want) {
			t.Errorf("at %d are %v, want %v", start, got, want)
		}
	}
}

func FuzzTranslation(f *testing.F) {
	f.Add([]byte{opBegin, 0, 2, 2, 1, 20, 0, 0, 2, opBegin, 9, 2, 2, opMatchPrevious, 1}, 9)
	f.Fuzz(func(t *testing.T, encoded []byte, start int) {
		d := translationDecoder{encoded: encoded, budget: 1000}
		if frames, _ := d.frames(start); len(frames) > 1001 {
			t.Errorf("%d frames", len(frames))
		}
	})
}

func TestDeoptExits(t *testing.T) {
	exits := deoptExits{start: 100, returns: []int32{-1, 40}}
	for _, c := range []struct {
		offset  int32
		calling bool
		want    int32 // -1 for none
	}{{50, true, 50}, {99, true, 99}, {103, true, 39}, {103, false, -1}, {107, true, -1}} {
		if got, ok := exits.origin(c.offset, c.calling); ok != (c.want >= 0) || ok && got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, ok)
		}
	}
}

func TestLinesEndAsInJavaScript(t *testing.T) {
	var f lineFinder
	f.add([]byte("a\nb\r"), 1)
	f.add([]byte("\nc\rd"), 1)
	f.add([]byte{0x28, 0x20, '\n', 0x01}, 2)
	f.add([]byte("e\nf"), 1)
	if want := (lineEnds{1, 4, 6, 8, 11}); !slices.Equal(f.ends, want) {
		t.Errorf("got %v, want %v", f.ends, want)
	}
}
