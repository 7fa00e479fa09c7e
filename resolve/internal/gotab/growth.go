package gotab

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// When a function's stack is too small, its prologue calls morestack, which moves to the thread's own stack, clears the
// frame pointer and calls newstack. All that this stack then holds of the goroutine is a local variable of newstack: its
// copy of m.morebuf, a gobuf whose pc is the function's return address. See runtime/stack.go.
const (
	gobufPC      = 8
	morebufPC    = 8 + gobufPC // in m, which starts with g0 and morebuf
	minGobufSize = 6 * wordSize
	maxGobufSize = 7 * wordSize // up to Go 1.24
)

// A morebufCopy is where newstack keeps that return address.
type morebufCopy struct {
	entry  uint32 // of newstack
	offset uint64 // from the stack pointer
	// valid is indexed by the function's bytes. Before the copy is made, the word is left over from an earlier call.
	valid []bool
}

// findMorebuf looks for the statements `morebuf := m.morebuf; m.morebuf.pc = 0`.
func (t *Table) findMorebuf(fn *function, code []byte) (morebufCopy, bool) {
	decoded := map[int]x86asm.Inst{}
	var block []x86asm.Inst
	var offset int64
	cleared := -1
	for at, inst := range instructions(code) {
		decoded[at] = inst
		to, _ := inst.Args[0].(x86asm.Mem)
		if cleared < 0 && inst.Op == x86asm.MOV && to.Disp == morebufPC && inst.Args[1] == x86asm.Imm(0) {
			if start, end := copiedToStack(block); end-start >= minGobufSize && end-start <= maxGobufSize {
				cleared, offset = at, start+gobufPC
			}
		}
		if _, branches := inst.Args[0].(x86asm.Rel); branches {
			block = block[:0]
		} else {
			block = append(block, inst)
		}
	}
	if cleared < 0 || offset <= 0 {
		return morebufCopy{}, false
	}
	found := morebufCopy{entry: fn.entry, offset: uint64(offset), valid: make([]bool, len(code))}
	early := t.reachable(fn, decoded, 0, cleared)
	for at := range t.reachable(fn, decoded, cleared, -1) {
		inst := decoded[at]
		if to, _ := destination(inst).(x86asm.Mem); to.Base == x86asm.RSP && to.Disp <= offset && offset < to.Disp+int64(inst.MemBytes) {
			return morebufCopy{}, false // the compiler has given the slot to another variable
		}
		for i := range inst.Len {
			found.valid[at+i] = !early[at]
		}
	}
	return found, true
}

// copiedToStack returns the span of the frame that some straight code fills from memory, a load and a store at a time.
func copiedToStack(block []x86asm.Inst) (start, end int64) {
	inFrame := map[x86asm.Arg]int64{x86asm.RSP: 0} // registers that point into it
	var loaded x86asm.Arg
	var bounds []int64
	for _, inst := range block {
		if inst.Op == x86asm.NOP {
			continue
		}
		to, stores := inst.Args[0].(x86asm.Mem)
		if base, ok := inFrame[to.Base]; stores && ok && loaded != nil && inst.Args[1] == loaded {
			bounds = append(bounds, base+to.Disp, base+to.Disp+int64(inst.MemBytes))
		}
		delete(inFrame, destination(inst))
		loaded = nil
		if from, ok := inst.Args[1].(x86asm.Mem); ok && inst.Op != x86asm.LEA {
			loaded = inst.Args[0]
		} else if ok && from.Base == x86asm.RSP {
			inFrame[inst.Args[0]] = from.Disp
		}
	}
	if len(bounds) == 0 {
		return 0, 0
	}
	return slices.Min(bounds), slices.Max(bounds)
}

// reachable returns the instructions that can run after one, without passing another.
func (t *Table) reachable(fn *function, decoded map[int]x86asm.Inst, from, barrier int) map[int]bool {
	seen := map[int]bool{}
	for todo := []int{from}; len(todo) > 0; {
		at := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		inst, ok := decoded[at]
		if !ok || seen[at] || at == barrier {
			continue
		}
		seen[at] = true
		next := at + inst.Len
		distance, direct := inst.Args[0].(x86asm.Rel)
		if direct && inst.Op == x86asm.CALL {
			if callee := t.startingAt(t.text + uint64(int(fn.entry)+next+int(distance))); callee >= 0 &&
				t.isNamed(callee, "runtime.throw") {
				continue
			}
		} else if direct {
			todo = append(todo, next+int(distance))
		}
		if inst.Op != x86asm.JMP && inst.Op != x86asm.RET {
			todo = append(todo, next)
		}
	}
	return seen
}
