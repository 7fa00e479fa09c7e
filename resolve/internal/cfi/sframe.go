package cfi

import (
	"debug/elf"
	"encoding/binary"
	"fmt"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/sframe"
)

// sframeSection gives the rows of .sframe in DWARF's terms.
type sframeSection struct {
	*sframe.Table
	arch *arch.Arch
}

// loadSFrame returns nil if f has no .sframe.
func loadSFrame(a *arch.Arch, f *elf.File) (*sframeSection, error) {
	const ptGNUSFrame = 0x6474e554
	var data []byte
	var vaddr uint64
	var err error
	if s := f.Section(".sframe"); s != nil && s.Type != elf.SHT_NOBITS {
		vaddr = s.Addr
		data, err = readSection(s)
	} else {
		for _, p := range f.Progs {
			if p.Type == ptGNUSFrame {
				vaddr = p.Vaddr
				data, err = read(p, 0, p.Filesz)
				break
			}
		}
	}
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
