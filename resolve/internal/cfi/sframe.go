package cfi

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/sframe"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// ErrOverShare is wrapped by the error for an .sframe that is too large for the tables' share of memory.
var ErrOverShare = errors.New("it needs over half of the share of memory for tables")

// alwaysRead is the size up to which an .sframe needs no room.
const alwaysRead = 256 << 10

// sframeSection gives the rows of .sframe in DWARF's terms.
type sframeSection struct {
	*sframe.Table
	arch *arch.Arch
}

// loadSFrame returns nil if f has no .sframe. That is read whole, with an index of about its own size, or not at all.
func loadSFrame(set *spill.Set, a *arch.Arch, f *elf.File) (*sframeSection, error) {
	const ptGNUSFrame = 0x6474e554
	var vaddr, size uint64
	var copied func() (*spill.Array[byte], error)
	if s := f.Section(".sframe"); s != nil && s.Type != elf.SHT_NOBITS {
		vaddr, size, copied = s.Addr, s.Size, func() (*spill.Array[byte], error) { return readSection(nil, s) }
	} else if i := slices.IndexFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == ptGNUSFrame }); i >= 0 {
		p := f.Progs[i]
		vaddr, size, copied = p.Vaddr, p.Filesz, func() (*spill.Array[byte], error) { return read(nil, p, 0, p.Filesz) }
	} else {
		return nil, nil
	}
	if size > alwaysRead && size <= maxSectionBytes && !set.TakeFixed(2*int(size)) {
		return nil, fmt.Errorf(".sframe: %w", ErrOverShare)
	}
	array, err := copied()
	data := array.Slice(0, array.Len())
	var table *sframe.Table
	if len(data) > 0 && err == nil {
		table, err = sframe.Parse(data, vaddr, f.Machine)
	}
	if err != nil {
		return nil, fmt.Errorf(".sframe: %w", err)
	} else if table == nil {
		return nil, nil
	}
	return &sframeSection{table, a}, nil
}

// readRow sets r and c to what a DWARF frame program would have left at vaddr.
func (s *sframeSection) readRow(r *row, c *cie, vaddr uint64) bool {
	found, ok := s.Row(vaddr)
	if !ok {
		return false
	}
	a := s.arch
	*r, *c = row{}, cie{arch: a, returnColumn: a.PC, signal: found.Signal}
	if a.HasLink() {
		c.returnColumn = a.LR
	}
	// SFrame does not say where the other callee-saved registers are, so they are lost, not kept.
	for reg := range a.Registers {
		if a.CalleeSaved>>reg&1 != 0 && reg != a.FP {
			r.columns[reg].kind = undefined
		}
	}
	if found.Outermost {
		r.columns[c.returnColumn].kind = undefined
		return true
	}
	r.cfa = frameAddress{reg: s.baseRegister(found.CFA), offset: int64(found.CFA.Offset)}
	if found.CFA.InMemory {
		r.cfa.byExpression, r.cfa.expression = true, append(s.addressExpression(found.CFA), opDeref)
	}
	r.columns[c.returnColumn], r.columns[a.FP] = s.column(found.RA), s.column(found.FP)
	return true
}

func (s *sframeSection) baseRegister(l sframe.Location) uint64 {
	switch l.Base {
	case sframe.SP:
		return uint64(s.arch.SP)
	case sframe.FP:
		return uint64(s.arch.FP)
	}
	return uint64(l.Register)
}

func (s *sframeSection) column(l sframe.Location) column {
	switch {
	case l.Base == sframe.Unchanged:
		return column{}
	case l.Base == sframe.CFA && l.InMemory:
		return column{kind: atOffset, number: int64(l.Offset)}
	case l.Base == sframe.CFA:
		return column{kind: isOffset, number: int64(l.Offset)}
	case l.InMemory:
		return column{kind: atExpression, expression: s.addressExpression(l)}
	}
	return column{kind: isExpression, expression: s.addressExpression(l)}
}

// addressExpression is a register plus an offset, in the form that compilers use.
func (s *sframeSection) addressExpression(l sframe.Location) []byte {
	reg := s.baseRegister(l)
	expression := []byte{opBreg0 + byte(reg)}
	if reg > opBreg31-opBreg0 {
		expression = binary.AppendUvarint([]byte{opBregx}, reg)
	}
	n := l.Offset
	for ; n < -0x40 || n >= 0x40; n >>= 7 { // SLEB128
		expression = append(expression, byte(n)|0x80)
	}
	return append(expression, byte(n)&0x7f)
}
