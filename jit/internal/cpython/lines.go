package cpython

// lineTable maps positions in a function's bytecode to lines. See Objects/lnotab_notes.txt in CPython up to 3.10, and
// InternalDocs/code_objects.md for the later format.
type lineTable struct {
	minor     uint64
	firstLine int32
	encoded   []byte
}

// at returns the line of the instruction so many bytes into the bytecode, and whether the table reaches that far. An
// instruction that has no line of its own gets that of the one before. Past the table's end the line is 0.
func (t lineTable) at(position int64) (line int32, inTable bool) {
	switch {
	case position < 0: // it has yet to run its first
		return t.firstLine, position >= -2
	case t.minor == 9:
		return t.inLnotab(position)
	case t.minor == 10:
		return t.inRanges(position)
	}
	return t.inLocations(position)
}

// inLnotab reads pairs of steps, in the bytecode and in lines. The last line has no end.
func (t lineTable) inLnotab(position int64) (int32, bool) {
	const maxLastLineBytes = 1 << 12
	line := t.firstLine
	for rest := t.encoded; len(rest) >= 2; rest = rest[2:] {
		if position -= int64(rest[0]); position < 0 {
			break
		}
		line += int32(int8(rest[1]))
	}
	if position > maxLastLineBytes {
		return 0, false
	}
	return line, true
}

// inRanges reads pairs of a range's length and the step to its line.
func (t lineTable) inRanges(position int64) (int32, bool) {
	const noLine = -128
	line := t.firstLine
	for rest := t.encoded; len(rest) >= 2; rest = rest[2:] {
		if step := int8(rest[1]); step != noLine {
			line += int32(step)
		}
		if position -= int64(rest[0]); position < 0 {
			return line, true
		}
	}
	return 0, false
}

// inLocations reads entries that each start with a byte whose top bit is set. That has a form and a number of instructions.
func (t lineTable) inLocations(position int64) (int32, bool) {
	const oneLine0, oneLine2, noColumns, long = 10, 12, 13, 14
	line := t.firstLine
	for i, first := range t.encoded {
		if first&0x80 == 0 {
			continue
		}
		switch form := first >> 3 & 15; {
		case oneLine0 <= form && form <= oneLine2:
			line += int32(form - oneLine0)
		case form == noColumns, form == long:
			line += signedVarint(t.encoded[i+1:])
		}
		if position -= 2 * int64(first&7+1); position < 0 {
			return line, true
		}
	}
	return 0, false
}

// signedVarint reads six bits a byte, the lowest first. The lowest of all is the sign.
func signedVarint(encoded []byte) int32 {
	const more, maxBytes = 64, 6
	var value uint32
	for i, b := range encoded[:min(len(encoded), maxBytes)] {
		if value |= uint32(b&63) << (6 * i); b&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -int32(value >> 1)
	}
	return int32(value >> 1)
}
