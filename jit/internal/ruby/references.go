package ruby

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Ruby exports few of its variables, and distributions strip the rest. So they are found through the code of exported
// functions that use them.

// references is what a function's instructions refer to.
type references struct {
	data    []uint64 // the addresses of its operands in memory
	callees []uint64 // in the order of its direct calls, and of its jumps to other functions
	last    uint64   // the callee whose result it returns, if it is a plain wrapper

	returned bool // the scan has passed the end of the first path
}

// addCall notes a call or a jump out of the function. Its target is 0 if it is computed.
func (r *references) addCall(target uint64) {
	if target != 0 {
		r.callees = append(r.callees, target)
	}
	if !r.returned {
		r.last = target
	}
}

// scanners decode the code at an address, which is a whole function or more.
var scanners = [...]func(text []byte, address uint64) references{code.AMD64: scanX86, code.ARM64: scanARM64}

func scanARM64(text []byte, address uint64) (found references) {
	var constants a64.Constants
	for at := 0; at < len(text); at += a64.Size {
		inst, here := a64.Decode(text[at:]), address+uint64(at)
		if base := constants.In(inst.From); base != 0 && (inst.Op == a64.Add || inst.Op == a64.Load || inst.Op == a64.Store) {
			found.data = append(found.data, base+uint64(inst.Imm))
		}
		constants.Execute(inst, here)
		target := here + uint64(inst.Imm)
		leaves := inst.Op == a64.JumpTo || inst.Op == a64.Jump && target-address >= uint64(len(text))
		if inst.Op == a64.JumpTo || inst.Op == a64.CallTo {
			target = 0
		}
		if leaves || inst.IsCall() {
			found.addCall(target)
		}
		found.returned = found.returned || leaves || inst.Op == a64.Return
	}
	return found
}

func scanX86(text []byte, address uint64) (found references) {
	for at := 0; at < len(text); {
		inst, _ := x86asm.Decode(text[at:], 64) // it lacks a few, such as endbr64, and soon finds its step again
		at += max(inst.Len, 1)
		next := address + uint64(at)
		for _, arg := range inst.Args {
			if operand, ok := arg.(x86asm.Mem); ok && operand.Base == x86asm.RIP {
				found.data = append(found.data, next+uint64(int32(operand.Disp)))
			} else if ok && operand.Base == 0 && operand.Segment == 0 { // in a program that is not position-independent
				found.data = append(found.data, uint64(operand.Disp))
			}
		}
		distance, direct := inst.Args[0].(x86asm.Rel)
		target := next + uint64(distance)
		leaves := inst.Op == x86asm.JMP && (!direct || target-address >= uint64(len(text)))
		if !direct {
			target = 0
		}
		if leaves || inst.Op == x86asm.CALL {
			found.addCall(target)
		}
		found.returned = found.returned || leaves || inst.Op == x86asm.RET
	}
	return found
}

// maxFunctionBytes is how much is read of a function, and all that is known of the size of one that is not exported.
const maxFunctionBytes = 512

func referencesOf(memory reader, address, size uint64) references {
	text := make([]byte, min(size, maxFunctionBytes))
	if memory.Read(remote.Span{Address: address, Into: text}) != nil {
		return references{}
	}
	return scanners[code.Host](text, address)
}

// findData offers the addresses that a function uses, and then those of its callees, until one is accepted.
func findData(memory reader, address, size uint64, accept func(address uint64) bool) {
	const maxFunctions = 16
	for queue, done := []uint64{address}, 0; done < min(len(queue), maxFunctions); done, size = done+1, maxFunctionBytes {
		found := referencesOf(memory, queue[done], size)
		for _, data := range found.data {
			if accept(data) {
				return
			}
		}
		queue = append(queue, found.callees...)
	}
}
