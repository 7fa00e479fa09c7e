package cfi

import "github.com/proffs/proffs/resolve/internal/arch"

// The operations that call frame information may use: DWARF 5, section 2.5.
// Those of other memory than the stack (addr, xderef, form_tls_address) are
// left out, and cut the stack. As in libgcc, reg and regx push the register.
const (
	opDeref      = 0x06
	opConst1u    = 0x08 // then 1s, 2u, 2s, 4u, 4s, 8u
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opReg0       = 0x50
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opRegx       = 0x90
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

const (
	maxOperations = 256 // an expression can loop
	maxOperands   = 16
)

// An evaluator is DWARF's stack machine. Any fault fails its reader.
type evaluator struct {
	reader
	operands   [maxOperands]uint64
	depth      int
	outOfStack bool
}

// evaluate runs an expression, with initial pushed first. Success is Caller.
func evaluate(a *arch.Arch, expression []byte, regs *Regs, stack Stack, initial ...uint64) (uint64, Outcome) {
	var e evaluator
	e.data, e.wordSize = expression, uint8(a.WordSize)
	e.depth = copy(e.operands[:], initial)
	for done := 0; e.more(); done++ {
		if done == maxOperations {
			return 0, Broken
		}
		e.operate(regs, stack)
	}
	result := e.pop()
	switch {
	case e.outOfStack:
		return 0, OutOfStack
	case e.bad:
		return 0, Broken
	}
	return result, Caller
}

func (e *evaluator) operate(regs *Regs, stack Stack) {
	switch op := e.byte(); {
	case op >= opBreg0 && op <= opBreg31:
		e.push(e.register(regs, uint64(op-opBreg0)) + uint64(e.sleb()))
	case op >= opReg0 && op < opBreg0:
		e.push(e.register(regs, uint64(op-opReg0)))
	case op >= opLit0 && op < opReg0:
		e.push(uint64(op - opLit0))
	case op >= opConst1u && op <= opConst8s:
		if size := uint64(1) << ((op - opConst1u) / 2); op&1 == 0 {
			e.push(e.unsigned(size))
		} else {
			e.push(uint64(e.signed(size)))
		}
	case op == opBregx:
		e.push(e.register(regs, e.uleb()) + uint64(e.sleb()))
	case op == opRegx:
		e.push(e.register(regs, e.uleb()))
	case op == opDeref:
		e.dereference(stack, uint64(e.wordSize))
	case op == opDerefSize:
		e.dereference(stack, uint64(e.byte()))
	default:
		e.compute(op)
	}
}

// compute runs an operation that needs neither registers nor memory.
func (e *evaluator) compute(op byte) {
	switch op {
	case opNop:
	case opConstu:
		e.push(e.uleb())
	case opConsts:
		e.push(uint64(e.sleb()))
	case opDup:
		e.pick(0)
	case opOver:
		e.pick(1)
	case opPick:
		e.pick(int(e.byte()))
	case opDrop:
		e.pop()
	case opSwap:
		top, second := e.pop(), e.pop()
		e.push(top)
		e.push(second)
	case opRot:
		top, second, third := e.pop(), e.pop(), e.pop()
		e.push(top)
		e.push(third)
		e.push(second)
	case opAbs:
		value := int64(e.pop())
		e.push(uint64(max(value, -value)))
	case opNeg:
		e.push(-e.pop())
	case opNot:
		e.push(^e.pop())
	case opPlusUconst:
		e.push(e.pop() + e.uleb())
	case opSkip:
		e.jump(e.signed(2))
	case opBra:
		if distance := e.signed(2); e.pop() != 0 {
			e.jump(distance)
		}
	default:
		right, left := e.pop(), e.pop()
		result, ok := binaryOperation(op, left, right)
		if !ok {
			e.fail()
		}
		e.push(result)
	}
}

func binaryOperation(op byte, left, right uint64) (uint64, bool) {
	switch op {
	case opAnd:
		return left & right, true
	case opOr:
		return left | right, true
	case opXor:
		return left ^ right, true
	case opPlus:
		return left + right, true
	case opMinus:
		return left - right, true
	case opMul:
		return left * right, true
	case opDiv:
		if right != 0 {
			return uint64(int64(left) / int64(right)), true
		}
	case opMod:
		if right != 0 {
			return left % right, true
		}
	case opShl:
		return left << right, true
	case opShr:
		return left >> right, true
	case opShra:
		return uint64(int64(left) >> right), true
	case opEq:
		return truth(left == right), true
	case opNe:
		return truth(left != right), true
	case opGe:
		return truth(int64(left) >= int64(right)), true
	case opGt:
		return truth(int64(left) > int64(right)), true
	case opLe:
		return truth(int64(left) <= int64(right)), true
	case opLt:
		return truth(int64(left) < int64(right)), true
	}
	return 0, false
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (e *evaluator) push(value uint64) {
	if e.depth == maxOperands {
		e.fail()
		return
	}
	e.operands[e.depth] = value
	e.depth++
}

func (e *evaluator) pop() uint64 {
	if e.depth == 0 {
		e.fail()
		return 0
	}
	e.depth--
	return e.operands[e.depth]
}

func (e *evaluator) pick(fromTop int) {
	if fromTop >= e.depth {
		e.fail()
		return
	}
	e.push(e.operands[e.depth-1-fromTop])
}

func (e *evaluator) jump(distance int64) {
	to := e.pos + int(distance)
	if e.bad || to < 0 || to > len(e.data) {
		e.fail()
		return
	}
	e.pos = to
}

func (e *evaluator) register(regs *Regs, reg uint64) uint64 {
	value, ok := regs.get(reg)
	if !ok {
		e.fail()
	}
	return value
}

func (e *evaluator) dereference(stack Stack, size uint64) {
	addr := e.pop()
	if e.bad || size == 0 || size > uint64(e.wordSize) {
		e.fail()
		return
	}
	value, ok := stack.sized(addr, size)
	if !ok {
		e.outOfStack = true
		e.fail()
	}
	e.push(value)
}
