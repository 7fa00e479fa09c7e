package cfi

import (
	"math/bits"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// Call frame instructions: DWARF 5, section 6.4.2. The first three keep an
// operand in their low six bits.
const (
	cfaAdvanceLoc = 0x40
	cfaOffset     = 0x80
	cfaRestore    = 0xc0
	operandMask   = 0x3f

	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvanceLoc1      = 0x02
	cfaAdvanceLoc2      = 0x03
	cfaAdvanceLoc4      = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefCFA           = 0x0c
	cfaDefCFARegister   = 0x0d
	cfaDefCFAOffset     = 0x0e
	cfaDefCFAExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetExtendedSF = 0x11
	cfaDefCFASF         = 0x12
	cfaDefCFAOffsetSF   = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSF      = 0x15
	cfaValExpression    = 0x16
	cfaNegateRAStatePC  = 0x2c // these two are arm64's; signed return addresses are always masked
	cfaNegateRAState    = 0x2d
	cfaArgsSize         = 0x2e
	cfaNegativeOffset   = 0x2f
)

// Limits far above what compilers emit.
const (
	maxProgramBytes = 1 << 20
	maxRemembered   = 256
)

// An interpreter runs a CIE's and then an FDE's program, up to a target address.
type interpreter struct {
	row
	cie     cie
	initial row // as the CIE left it

	// Compilers remember one row at a time, which then costs no allocation.
	depth       int
	firstSaved  row
	deeperSaved []row

	start, location, target uint64

	trust Trust // of the rows so far
	built bool  // one of them has had a frame
}

// runTo brings a zero interpreter to the row in force at vaddr, which f covers.
// It works in place, since rows are large.
func (in *interpreter) runTo(c *cie, f *fde, vaddr uint64) bool {
	in.cie, in.start, in.location, in.target = *c, f.start, f.start, vaddr
	in.cfa.reg = arch.MaxRegisters // none yet
	if !in.run(c.program) {
		return false
	}
	in.initial = in.row
	return in.run(f.program) && (in.cfa.byExpression || in.cfa.reg < uint64(c.arch.Registers))
}

func (in *interpreter) run(r reader) bool {
	for r.more() && in.location <= in.target {
		if r.pos > maxProgramBytes {
			return false
		}
		in.execute(&r)
	}
	return !r.bad
}

// execute runs one instruction. One that cannot be run fails the reader.
func (in *interpreter) execute(r *reader) {
	op, align := r.byte(), in.cie.dataAlign
	switch operand := uint64(op & operandMask); op &^ operandMask {
	case cfaAdvanceLoc:
		in.advance(r, operand)
		return
	case cfaOffset:
		in.set(operand, column{kind: atOffset, number: int64(r.uleb()) * align})
		return
	case cfaRestore:
		in.restore(operand)
		return
	}

	switch op {
	case cfaNop, cfaNegateRAState, cfaNegateRAStatePC:
	case cfaArgsSize:
		r.uleb()

	case cfaSetLoc:
		in.moveTo(r, r.pointer(in.cie.addresses, bases{function: in.start}))
	case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
		in.advance(r, r.unsigned(1<<(op-cfaAdvanceLoc1)))

	case cfaDefCFA:
		in.cfa = frameAddress{reg: r.uleb(), offset: int64(r.uleb())}
	case cfaDefCFASF:
		in.cfa = frameAddress{reg: r.uleb(), offset: r.sleb() * align}
	// DWARF forbids the next three after an expression. libgcc runs them as here, and assembly is written against that.
	case cfaDefCFARegister:
		in.cfa = frameAddress{reg: r.uleb(), offset: in.cfa.offset}
	case cfaDefCFAOffset:
		in.cfa.offset = int64(r.uleb())
	case cfaDefCFAOffsetSF:
		in.cfa.offset = r.sleb() * align
	case cfaDefCFAExpression:
		in.cfa.byExpression, in.cfa.expression = true, r.block()

	case cfaUndefined:
		in.set(r.uleb(), column{kind: undefined})
	case cfaSameValue:
		in.set(r.uleb(), column{kind: sameValue})
	case cfaOffsetExtended:
		in.set(r.uleb(), column{kind: atOffset, number: int64(r.uleb()) * align})
	case cfaOffsetExtendedSF:
		in.set(r.uleb(), column{kind: atOffset, number: r.sleb() * align})
	case cfaNegativeOffset:
		in.set(r.uleb(), column{kind: atOffset, number: -int64(r.uleb()) * align})
	case cfaValOffset:
		in.set(r.uleb(), column{kind: isOffset, number: int64(r.uleb()) * align})
	case cfaValOffsetSF:
		in.set(r.uleb(), column{kind: isOffset, number: r.sleb() * align})
	case cfaRegister:
		in.set(r.uleb(), column{kind: inRegister, number: int64(r.uleb())})
	case cfaExpression:
		in.set(r.uleb(), column{kind: atExpression, expression: r.block()})
	case cfaValExpression:
		in.set(r.uleb(), column{kind: isExpression, expression: r.block()})
	case cfaRestoreExtended:
		in.restore(r.uleb())

	case cfaRememberState: // the CFA too, as compilers expect
		switch in.depth++; {
		case in.depth == 1:
			in.firstSaved = in.row
		case in.depth <= maxRemembered:
			in.deeperSaved = append(in.deeperSaved[:in.depth-2], in.row)
		default:
			r.fail()
		}
	case cfaRestoreState:
		switch in.depth--; {
		case in.depth == 0:
			in.row = in.firstSaved
		case in.depth > 0:
			in.row = in.deeperSaved[in.depth-1]
		default:
			r.fail()
		}

	default:
		r.fail()
	}
}

func (in *interpreter) advance(r *reader, delta uint64) {
	overflow, distance := bits.Mul64(delta, in.cie.codeAlign)
	if overflow != 0 {
		r.fail()
	}
	in.moveTo(r, in.location+distance)
}

// moveTo starts a new row. Rows never go backwards, or two would claim one address.
func (in *interpreter) moveTo(r *reader, location uint64) {
	if location < in.location {
		r.fail()
	}
	in.location = location
	in.judgeRow()
}

// set ignores vector and other registers that samples do not carry.
func (in *interpreter) set(reg uint64, c column) {
	if reg < uint64(in.cie.arch.Registers) {
		in.columns[reg] = c
	}
}

func (in *interpreter) restore(reg uint64) {
	if reg < uint64(in.cie.arch.Registers) {
		in.columns[reg] = in.initial.columns[reg]
	}
}
