package gotab

import (
	"encoding/binary"
	"iter"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// maxRuns bounds the work of one lookup in a corrupt table.
const maxRuns = 1 << 24

// A pcvalueDecoder reads the runtime's pcvalue tables, which map a function's instructions to a value,
// such as a line. Each is a list of runs: a change of value, then a length.
type pcvalueDecoder struct {
	pctab    spill.Window[byte]
	quantum  uint64
	runsLeft int
}

func (t *Table) newDecoder() pcvalueDecoder {
	return pcvalueDecoder{pctab: t.pctab.Window(), quantum: t.quantum, runsLeft: maxRuns}
}

func (d *pcvalueDecoder) exhausted() bool { return d.runsLeft == 0 }

// runs yields the end of each run, from the function's entry, and its value.
func (d *pcvalueDecoder) runs(table uint32) iter.Seq2[uint64, int32] {
	return func(yield func(uint64, int32) bool) {
		if table == 0 {
			return
		}
		at, end, value := int(table), uint64(0), int32(-1)
		for first := true; !d.exhausted(); first = false {
			d.runsLeft--
			data := d.pctab.From(at, 2*binary.MaxVarintLen64)
			change, n := binary.Varint(data)
			if n <= 0 || change == 0 && !first {
				return
			}
			length, m := binary.Uvarint(data[n:])
			if m <= 0 {
				return
			}
			at += n + m
			value += int32(change)
			end += uint64(uint32(length)) * d.quantum
			if !yield(end, value) {
				return
			}
		}
	}
}

// value returns a table's value at pc, an offset from the function's entry.
func (d *pcvalueDecoder) value(table uint32, pc uint64) (int32, bool) {
	for end, value := range d.runs(table) {
		if pc < end {
			return value, true
		}
	}
	return 0, false
}
