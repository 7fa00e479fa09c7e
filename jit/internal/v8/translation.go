package v8

import "encoding/binary"

// The opcodes of a translation that matter here, as V8 13 and 14 number them.
const (
	opLastInterpretedFrame = 1
	opBegin, opLastBegin   = 14, 15
	opMatchPrevious        = 44 // a higher byte stands for this, with its operand
)

// operandCounts is by opcode.
var operandCounts = [opMatchPrevious + 1]int{
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
}

// maxTranslationSteps bounds the work for one piece of code.
const maxTranslationSteps = 1 << 20

// translatedFrame is an interpreted frame that the deoptimizer would make.
type translatedFrame struct {
	literal int // its function, in the code's literals
	offset  int32
}

// translationDecoder reads the programs from which the deoptimizer makes frames. To save room, one may take runs of its
// operations from the same places in an earlier one.
type translationDecoder struct {
	encoded []byte
	budget  int
	failed  bool
}

type operation struct {
	opcode   byte
	operands [6]uint64
}

// next reads the operation at an index, and moves that on. A run's length is its operand.
func (d *translationDecoder) next(at *int) (op operation) {
	if d.budget--; d.failed || d.budget < 0 || *at < 0 || *at >= len(d.encoded) {
		d.failed = true
		return op
	}
	op.opcode = d.encoded[*at]
	*at++
	if op.opcode > opMatchPrevious {
		return operation{opMatchPrevious, [6]uint64{uint64(op.opcode - opMatchPrevious - 1)}}
	}
	for i := range operandCounts[op.opcode] {
		var n int
		if op.operands[i], n = binary.Uvarint(d.encoded[*at:]); n <= 0 {
			d.failed = true
			break
		}
		*at += n
	}
	return op
}

// frames returns the interpreted ones of the translation at an index, outermost first.
func (d *translationDecoder) frames(start int) (frames []translatedFrame, ok bool) {
	const lastJavaScriptFrame = 3 // the two after the interpreted ones are of builtins
	at := start
	begin := d.next(&at)
	if begin.opcode < opBegin || begin.opcode > opLastBegin || begin.operands[0] > uint64(start) {
		return nil, false
	}
	earlier := start - int(begin.operands[0])
	d.next(&earlier)
	var run, behind uint64 // operations yet to take from the earlier one, and to pass over there first
	for left := signed(begin.operands[2]); left > 0 && !d.failed; {
		var op operation
		if run > 0 {
			for ; behind > 0 && !d.failed; behind-- {
				d.next(&earlier)
			}
			op, run = d.next(&earlier), run-1
		} else if op = d.next(&at); op.opcode == opMatchPrevious {
			run = op.operands[0]
			continue
		} else {
			behind++
		}
		if op.opcode <= opLastInterpretedFrame {
			frames = append(frames, translatedFrame{int(signed(op.operands[1])), signed(op.operands[0])})
		}
		if op.opcode <= lastJavaScriptFrame {
			left--
		}
	}
	return frames, !d.failed
}

// signed decodes a magnitude with its sign in the lowest bit.
func signed(operand uint64) int32 {
	if operand&1 != 0 {
		return -int32(operand >> 1)
	}
	return int32(operand >> 1)
}
