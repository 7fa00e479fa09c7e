package metadata

import (
	"cmp"
	"encoding/binary"
)

// maxILBytes is the size of the largest method that gets lines. The JIT optimizes none beyond 60,000.
const maxILBytes = 1 << 17

// start says what starts at an offset into a method's IL.
type start uint8

const (
	noStart start = iota
	instructionStart
	// statementStart is where the JIT begins to report its code under a new offset: where the evaluation stack is empty,
	// and after a call that returns nothing.
	statementStart
)

// body returns the IL of a row of MethodDef (II.25.4).
func (r *reader) body(a *Assembly, row uint32) []byte {
	const tiny, fat = 2, 3
	address := r.cell(&a.methods, int64(row), methodBody)
	at := a.place(address)
	switch header := r.u16(at); {
	case address == 0:
	case header&3 == tiny:
		return r.bytes(at+1, header&0xff>>2)
	case header&3 == fat:
		if size := r.u32(at + 4); size <= maxILBytes {
			return r.bytes(at+4*(header>>12), size)
		}
	}
	return nil
}

// startsOf follows the depth of a method's evaluation stack, which one pass can do (III.1.7.5).
func (a *Assembly) startsOf(row uint32) ([]start, error) {
	r := reader{from: a.image}
	il := r.body(a, row)
	starts, depthAt := make([]start, len(il)), map[int]int{}
	depth, joinsAt, afterVoidCall := 0, 0, false
	for at := 0; at < len(il) && r.err == nil; {
		if known, ok := depthAt[at]; ok {
			depth = known
		}
		// Where two paths meet with values on the stack, the code that follows goes under the offset of either.
		if starts[at] = instructionStart; at >= joinsAt && (depth == 0 || afterVoidCall) {
			starts[at] = statementStart
		}
		op, operand, next := decode(il, at)
		if op.flow == invalid {
			return nil, errDamaged
		}
		change := int(op.change)
		if afterVoidCall = false; op.flow == calls || op.flow == constructs {
			arguments, this, result := r.signature(a, binary.LittleEndian.Uint32(operand))
			if change -= arguments; op.flow == calls {
				change, afterVoidCall = change-this+result, result == 0
			}
		}
		depth = max(depth+change, 0) // a handler starts with its exception on the stack
		if op.flow == branches || op.flow == jumps {
			for _, distance := range distances(operand) {
				if target := next + distance; target > at && target < len(il) {
					if depthAt[target] = depth; depth > 0 {
						joinsAt = max(joinsAt, target)
					}
				}
			}
		}
		if at = next; op.flow == jumps || op.flow == leaves {
			depth = 0
		}
	}
	return starts, r.err
}

// distances decodes the operand of a branch or a switch.
func distances(operand []byte) (all []int) {
	if len(operand) == 1 {
		return []int{int(int8(operand[0]))}
	}
	for ; len(operand) >= 4; operand = operand[4:] {
		all = append(all, int(int32(binary.LittleEndian.Uint32(operand))))
	}
	return all
}

// signature counts the values that a call of the method with a token takes and gives (II.23.2.1).
func (r *reader) signature(a *Assembly, token uint32) (arguments, this, result int) {
	const (
		generic, hasThis, explicitThis           = 0x10, 0x20, 0x40
		void, requiredModifier, optionalModifier = 1, 0x1f, 0x20
		enoughBytes                              = 64
	)
	of, row := table(token>>24), int64(token&(1<<24-1))
	if of == methodSpec {
		method := r.cell(&a.specs, row, specMethod)
		of, row = [...]table{methodDef, memberRef}[method&1], method>>1
	}
	var index int64
	switch of {
	case methodDef:
		index = r.cell(&a.methods, row, methodSignature)
	case memberRef:
		index = r.cell(&a.members, row, memberSignature)
	case standAloneSig:
		index = r.cell(&a.signatures, row, loneSignature)
	}
	n := numbers{rest: r.blob(a.blobs, index, enoughBytes)}
	convention := n.unsigned()
	if convention&generic != 0 {
		n.unsigned()
	}
	if convention&(hasThis|explicitThis) == hasThis {
		this = 1
	}
	arguments, returns := int(n.unsigned()), n.unsigned()
	for returns == requiredModifier || returns == optionalModifier {
		n.unsigned()
		returns = n.unsigned()
	}
	if returns != void {
		result = 1
	}
	if n.failed {
		r.err = cmp.Or(r.err, errDamaged)
	}
	return arguments, this, result
}
