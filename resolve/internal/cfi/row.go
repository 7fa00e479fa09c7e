package cfi

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// A row is the state of a frame program at one address.
type row struct {
	cfa     frameAddress
	columns [arch.MaxRegisters]column
}

// frameAddress is a register plus an offset, or an expression. The former pair
// outlives an expression, because a later instruction may change only half.
type frameAddress struct {
	reg          uint64
	offset       int64
	byExpression bool
	expression   []byte
}

// A column says where the caller's value of one register is.
type column struct {
	kind       columnKind
	number     int64 // an offset from the CFA, or a register
	expression []byte
}

type columnKind uint8

const (
	unspecified  columnKind = iota // kept if callee-saved, else unknown: no proof of an outermost frame
	undefined                      // lost
	sameValue                      // kept
	atOffset                       // in memory at CFA+number
	isOffset                       // CFA+number itself
	inRegister                     // in register number
	atExpression                   // in memory at the expression's result
	isExpression                   // the result itself
)

// appendKey appends bytes that are equal for rows that compile to equal rules.
func (r *row) appendKey(key []byte, c *cie) []byte {
	var flags byte
	if c.signal {
		flags = 1
	}
	if r.cfa.byExpression {
		key = appendBlock(append(key, flags|2), r.cfa.expression)
	} else {
		key = binary.AppendVarint(binary.AppendUvarint(append(key, flags), r.cfa.reg), r.cfa.offset)
	}
	key = append(key, c.returnColumn)
	for reg := range c.arch.Registers {
		if col := &r.columns[reg]; col.kind != unspecified {
			key = binary.AppendVarint(append(key, reg, byte(col.kind)), col.number)
			key = appendBlock(key, col.expression)
		}
	}
	return key
}

func appendBlock(key, block []byte) []byte {
	return append(binary.AppendUvarint(key, uint64(len(block))), block...)
}

// compile turns the row into a rule, of the common shape if it fits.
func (r *row) compile(c *cie) *Rule {
	a := c.arch
	// The rule must not keep the whole section in memory.
	r.cfa.expression = bytes.Clone(r.cfa.expression)
	for i := range r.columns {
		r.columns[i].expression = bytes.Clone(r.columns[i].expression)
	}
	g := &generalRule{cfa: r.cfa, returnPC: r.columns[c.returnColumn], kept: a.CalleeSaved}
	if kind := g.returnPC.kind; (kind == unspecified || kind == sameValue) && c.returnColumn != a.PC {
		g.returnPC = column{kind: inRegister, number: int64(c.returnColumn)} // a link register
	}
	for reg := range a.Registers {
		col, bit := r.columns[reg], uint64(1)<<reg
		switch {
		case col.kind == unspecified || reg == a.PC:
		case reg == a.LR && a.HasLink() && !c.signal: // the call has overwritten the caller's
		case reg == a.SP && (col.kind == sameValue || col.kind == undefined): // it is the CFA regardless
		case col.kind == sameValue:
			g.kept |= bit
		case col.kind == undefined:
			g.kept &^= bit
		default:
			g.kept &^= bit
			g.columns = append(g.columns, numberedColumn{col, reg})
		}
	}
	fp := r.columns[a.FP]
	g.realigned = !c.signal && fp.kind == atExpression && string(fp.expression) == string([]byte{opBreg0 + a.FP, 0})

	if rule, ok := g.common(a); ok && !c.signal {
		return rule
	}
	return &Rule{arch: a, general: g, signal: c.signal}
}

func (g *generalRule) common(a *arch.Arch) (*Rule, bool) {
	fits := func(c column) bool { return c.kind == atOffset && c.number < 0 && c.number == int64(int32(c.number)) }
	if g.cfa.byExpression || g.cfa.reg >= uint64(a.Registers) || !fits(g.returnPC) || len(g.columns) > maxSlots {
		return nil, false
	}
	rule := &Rule{
		arch: a, cfaReg: uint8(g.cfa.reg), cfaOffset: g.cfa.offset, returnOffset: int32(g.returnPC.number),
		kept: g.kept, slotCount: uint8(len(g.columns)),
	}
	for i, c := range g.columns {
		if !fits(c.column) || c.reg == a.SP {
			return nil, false
		}
		rule.slots[i] = slot{offset: int32(c.number), reg: c.reg}
		rule.saved |= 1 << c.reg
	}
	return rule, true
}

func (r *Rule) bytes() int {
	size := int(unsafe.Sizeof(*r))
	if g := r.general; g != nil {
		size += int(unsafe.Sizeof(*g)) + cap(g.columns)*int(unsafe.Sizeof(numberedColumn{}))
	}
	return size
}
