package v8

import (
	"encoding/binary"
	"sort"
)

// position is V8's SourcePosition: a place in a script, and the inlined call that it is in.
type position uint64

// noPosition is in the function that was compiled, at no known place. The zero position is its start.
const noPosition position = 1

func newPosition(inScript int32, inlining int) position {
	p := position(inScript+1)<<1 | position(inlining+1)<<31
	if inScript < 0 {
		p |= noPosition
	}
	return p
}

// inScript returns -1 if there is none.
func (p position) inScript() int32 {
	if p&noPosition != 0 { // V8 sets this bit for a place in its own source
		return -1
	}
	return int32(p>>1&(1<<30-1)) - 1
}

// inlining returns -1 for a place in the function that was compiled.
func (p position) inlining() int { return int(uint16(p>>31)) - 1 }

// positionTable gives the positions of bytecode or of instructions, by rising offset.
type positionTable []positionEntry

type positionEntry struct {
	offset   int32
	position position
}

const positionEntryBytes = 16

// parsePositions decodes pairs of differences, each a varint.
func parsePositions(encoded []byte, flagsInOffsets bool) (table positionTable, ok bool) {
	var last positionEntry
	for len(encoded) > 0 {
		step, n := binary.Uvarint(encoded)
		if n <= 0 {
			return nil, false
		}
		move, m := binary.Varint(encoded[n:])
		// With one flag, it is a zigzag whose negative values are one too far out, which comes to the same shift.
		if step >>= 1; flagsInOffsets {
			step >>= 1
		}
		if m <= 0 || step > maxTableBytes || last.offset > maxTableBytes {
			return nil, false
		}
		last = positionEntry{last.offset + int32(step), last.position + position(move)}
		table, encoded = append(table, last), encoded[n+m:]
	}
	return table, true
}

// at returns the position of the last entry that is not beyond an offset. Before the first entry there is none: 0.
func (t positionTable) at(offset int32) position {
	next := sort.Search(len(t), func(i int) bool { return t[i].offset > offset })
	if next == 0 {
		return 0
	}
	return t[next-1].position
}
