package gotab

import (
	"debug/elf"
	"encoding/binary"
	"iter"
)

// A Call is what a call instruction tells of the function that runs in the frame it makes.
type Call struct {
	Found bool // there is such an instruction
	// Callee is the function's entry. It is 0 if the call goes through a register, or the function may jump to another.
	Callee uint64
	// Morestack leads from the call's return address to that of the callee's call to morestack. It is 0 if not known.
	Morestack int64
}

// x86-64's encodings.
const (
	callRelative, jumpRelative = 0xe8, 0xe9
	relativeSize               = 5
	indirect                   = 0xff // followed by one of these, plus a register's number
	callRegister, jumpRegister = 0xd0, 0xe0
)

// CallBefore reads the call before a return address, and the function that it names, from the table's file.
func (t *Table) CallBefore(f *elf.File, returnAddress uint64) Call {
	im := image{File: f}
	call, err := im.read(returnAddress-relativeSize, relativeSize)
	if err != nil || im.Machine != elf.EM_X86_64 {
		return Call{}
	}
	callee := -1
	for _, target := range t.transfers(call, returnAddress-relativeSize, callRelative) {
		callee = target
	}
	if callee < 0 {
		return Call{Found: hasIndirect(call[relativeSize-2:], callRegister)}
	}
	entry := t.text + uint64(t.functions.At(callee).entry)
	code, err := im.read(entry, min(t.maxSize(callee), maxCodeBytes))
	if err != nil {
		return Call{Found: true}
	}
	for _, target := range t.transfers(code, entry, jumpRelative) {
		if target != callee {
			return Call{Found: true}
		}
	}
	for next, target := range t.transfers(code, entry, callRelative) {
		if t.isNamed(target, "runtime.morestack_noctxt") || t.isNamed(target, "runtime.morestack") {
			return Call{Found: true, Callee: entry, Morestack: int64(next - returnAddress)}
		}
	}
	// reflectcall jumps through a register. Those bytes may be chance, which must not hide a function that switches stacks.
	if t.functions.At(callee).flags&flagSPWrite == 0 && hasIndirect(code, jumpRegister) {
		return Call{Found: true}
	}
	return Call{Found: true, Callee: entry}
}

func hasIndirect(code []byte, operation byte) bool {
	for at := 1; at < len(code); at++ {
		if code[at-1] == indirect && code[at]&^7 == operation {
			return true
		}
	}
	return false
}

// transfers finds an opcode followed by the distance to a function's entry, which hardly occurs by chance. It yields the
// address after each, and the function's index.
func (t *Table) transfers(code []byte, address uint64, opcode byte) iter.Seq2[uint64, int] {
	return func(yield func(uint64, int) bool) {
		for at := 0; at+relativeSize <= len(code); at++ {
			if code[at] != opcode {
				continue
			}
			next, distance := address+uint64(at+relativeSize), int32(binary.LittleEndian.Uint32(code[at+1:]))
			if target := t.startingAt(next + uint64(distance)); target >= 0 && !yield(next, target) {
				return
			}
		}
	}
}

// startingAt returns the index of the function whose entry is at an address, or -1.
func (t *Table) startingAt(vaddr uint64) int {
	if fn, i := t.index(vaddr); i >= 0 && t.text+uint64(fn.entry) == vaddr {
		return i
	}
	return -1
}
