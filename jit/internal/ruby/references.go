package ruby

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/remote"
)

// Ruby exports few of its variables, and distributions strip the rest. So they are found through the code of exported
// functions that use them.

// references is what a function's instructions refer to.
type references struct {
	data    []uint64 // the addresses of its operands in memory
	callees []uint64 // in the order of its direct calls, and of its jumps to other functions
	last    uint64   // the callee whose result it returns, if it is a plain wrapper
}

// scan decodes the code at an address, which is a whole function or more.
func scan(text []byte, address uint64) (found references) {
	returned := false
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
		if direct && (leaves || inst.Op == x86asm.CALL) {
			found.callees = append(found.callees, target)
		}
		if !returned && (leaves || inst.Op == x86asm.CALL) {
			if found.last = 0; direct {
				found.last = target
			}
		}
		returned = returned || leaves || inst.Op == x86asm.RET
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
	return scan(text, address)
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
