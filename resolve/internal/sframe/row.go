package sframe

// A Row says how to find the caller of a frame at one address.
type Row struct {
	CFA, RA, FP Location
	Outermost   bool // there is no caller, and the locations are zero
	Signal      bool // RA is an interrupted instruction, not a return address
}

// A Location is a value: its base plus an offset or, if InMemory, the word at that address.
type Location struct {
	Base     Base
	Register uint32 // its DWARF number, if Base is Register
	Offset   int32
	InMemory bool
}

// Base is what a Location's offset is added to.
type Base uint8

// The bases.
const (
	Unchanged Base = iota // none: the register still has the caller's value
	CFA
	SP
	FP
	Register
)

func (f *function) checkRows(rows []byte) bool {
	var previous uint32
	for range f.rowCount {
		start, _, rest, ok := f.readRow(rows)
		if !ok || start < previous || start > f.size {
			return false
		}
		previous, rows = start, rest
	}
	return true
}

// readRow decodes an FRE: its offset in the function, a byte of flags, and words that are all of one size.
func (f *function) readRow(data []byte) (start uint32, row Row, rest []byte, ok bool) {
	if len(data) <= int(f.startSize) {
		return 0, Row{}, nil, false
	}
	info := data[f.startSize]
	count, size := int(info>>1&0xf), 1<<(info>>5&3)
	rest = data[f.startSize+1:]
	if size > 4 || len(rest) < count*size {
		return 0, Row{}, nil, false
	}
	w := words{rest[:count*size], size}
	switch {
	case count == 0:
		row, ok = Row{Outermost: true}, true
	case f.flexible:
		row, ok = f.flexibleRow(&w)
	default:
		row, ok = f.defaultRow(&w, info&1 != 0), true
	}
	row.Signal = f.signal
	return unsigned(data[:f.startSize]), row, rest[count*size:], ok && len(w.data) == 0
}

// defaultRow reads the CFA's offset, and then those of the saved RA and FP, unless the header fixes them.
func (f *function) defaultRow(w *words, fromSP bool) Row {
	row := Row{CFA: Location{Base: FP, Offset: w.signed()}, RA: savedAt(int32(f.fixedRA)), FP: savedAt(int32(f.fixedFP))}
	if fromSP {
		row.CFA.Base = SP
	}
	if f.fixedRA == 0 && len(w.data) > 0 {
		row.RA = savedAt(w.signed())
	}
	if len(w.data) > 0 {
		row.FP = savedAt(w.signed())
	}
	return row
}

func savedAt(offset int32) Location {
	if offset == 0 {
		return Location{}
	}
	return Location{Base: CFA, Offset: offset, InMemory: true}
}

// flexibleRow reads a control word and an offset for each of the CFA, RA and FP. A control word of 0 has no offset,
// and leaves the usual location.
func (f *function) flexibleRow(w *words) (Row, bool) {
	const fromRegister, inMemory, registerShift = 1, 2, 3
	row := Row{RA: savedAt(int32(f.fixedRA)), FP: savedAt(int32(f.fixedFP))}
	for _, l := range []*Location{&row.CFA, &row.RA, &row.FP} {
		if len(w.data) == 0 {
			break
		}
		control := w.unsigned()
		if control == 0 {
			continue
		}
		if len(w.data) == 0 {
			return Row{}, false
		}
		if *l = (Location{Base: CFA, Offset: w.signed(), InMemory: control&inMemory != 0}); control&fromRegister != 0 {
			l.Base, l.Register = Register, control>>registerShift
		}
	}
	return row, row.CFA.Base == Register
}

type words struct {
	data []byte
	size int
}

func (w *words) unsigned() uint32 {
	n := unsigned(w.data[:w.size])
	w.data = w.data[w.size:]
	return n
}

func (w *words) signed() int32 {
	unused := 32 - 8*w.size
	return int32(w.unsigned()<<unused) >> unused
}

func unsigned(littleEndian []byte) (n uint32) {
	for i, b := range littleEndian {
		n |= uint32(b) << (8 * i)
	}
	return n
}
