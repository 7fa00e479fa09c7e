package vm

import (
	"cmp"
	"slices"
	"sort"
)

// stream reads HotSpot's compressed integers (UNSIGNED5). Reading past the end sets short.
type stream struct {
	rest   []byte
	excess uint32 // JDK 20 and later add 1 to each byte, to keep zeros out
	short  bool
}

func newStream(data []byte, major int) stream {
	if major >= 20 {
		return stream{rest: data, excess: 1}
	}
	return stream{rest: data}
}

func (s *stream) byte() byte {
	if len(s.rest) == 0 {
		s.short = true
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return b
}

func (s *stream) unsigned() uint32 {
	const continues = 192
	var sum uint32
	for i := range 5 {
		b := uint32(s.byte())
		sum += (b - s.excess) << (6 * i)
		if b < continues {
			break
		}
	}
	return sum
}

func (s *stream) signed() int32 {
	n := s.unsigned()
	return int32(n>>1) ^ -int32(n&1)
}

// lineTable is sorted by bytecode index.
type lineTable []lineStart

type lineStart struct{ bci, line uint16 }

// decodeLines reads pairs of differences: five bits of bytecode index and three of line, or 0xff and two integers.
func decodeLines(data []byte, major int) lineTable {
	const maxEntries = 1 << 16
	var table lineTable
	var bci, line int32
	s := newStream(data, major)
	for b := s.byte(); b != 0; b = s.byte() {
		if b == 0xff {
			bci += s.signed()
			line += s.signed()
		} else {
			bci, line = bci+int32(b>>3), line+int32(b&7)
		}
		if len(table) == maxEntries {
			return nil
		}
		table = append(table, lineStart{uint16(bci), uint16(line)})
	}
	if s.short {
		return nil
	}
	slices.SortStableFunc(table, func(a, b lineStart) int { return cmp.Compare(a.bci, b.bci) })
	return table
}

// at returns the line of a bytecode, or 0.
func (t lineTable) at(bci int32) int32 {
	after := sort.Search(len(t), func(i int) bool { return int32(t[i].bci) > bci })
	if after == 0 {
		return 0
	}
	return int32(t[after-1].line)
}
