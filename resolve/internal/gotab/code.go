package gotab

import (
	"debug/elf"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// maxCodeBytes bounds the code that one Load reads.
const maxCodeBytes = 1 << 20

// readCode examines the few functions whose frames the tables do not describe. That is for x86-64: on arm64 the walk reads
// their instructions as it does those of any code with no table.
func (t *Table) readCode(im image) {
	if im.Machine != elf.EM_X86_64 {
		return
	}
	t.switches = map[uint32]stackSwitch{}
	budget, names := uint64(maxCodeBytes), t.funcnametab.Window()
	for i, fn := range t.all() {
		writesSP := fn.flags&flagSPWrite != 0
		if !writesSP && !hasName(&names, fn, "runtime.newstack") {
			continue
		}
		var code []byte
		if size := t.maxSize(i); size <= budget {
			budget -= size
			code, _ = im.read(t.text+uint64(fn.entry), size) // with no code, nothing is claimed of the frame
		}
		if writesSP {
			t.switches[fn.entry] = t.findSwitch(fn, code)
		} else if found, ok := t.findMorebuf(fn, code); ok {
			t.morebuf = found
		}
	}
}

// isNamed tells whether the function of a number has a name.
func (t *Table) isNamed(i int, name string) bool {
	fn, names := t.functions.At(i), t.funcnametab.Window()
	return hasName(&names, &fn, name)
}

// hasName is quick enough to ask of every function.
func hasName(names *spill.Window[byte], fn *function, name string) bool {
	text := names.From(int(fn.name), len(name)+1)
	return len(text) > len(name) && text[len(name)] == 0 && string(text[:len(name)]) == name
}

// instructions yields each instruction's offset, up to the first that cannot be decoded.
func instructions(code []byte) iter.Seq2[int, x86asm.Inst] {
	return func(yield func(int, x86asm.Inst) bool) {
		for at := 0; at < len(code); {
			// The decoder can misjudge the length of VEX and EVEX instructions.
			if first := code[at]; first == 0xc4 || first == 0xc5 || first == 0x62 {
				return
			}
			inst, err := x86asm.Decode(code[at:], 64)
			if err != nil || inst.Op == 0 || !yield(at, inst) {
				return
			}
			at += inst.Len
		}
	}
}

// destination returns the operand that an instruction writes, or nil.
func destination(inst x86asm.Inst) x86asm.Arg {
	if inst.Op == x86asm.CMP || inst.Op == x86asm.TEST || inst.Op == x86asm.PUSH {
		return nil
	}
	return inst.Args[0]
}

// A stackSwitch is the first instruction of an assembly function that moves the stack pointer behind the table's back.
type stackSwitch struct {
	after     uint64 // the offset of the next instruction
	frameless bool   // the function has not set the frame pointer by then
}

func (t *Table) findSwitch(fn *function, code []byte) stackSwitch {
	s, d := stackSwitch{frameless: true}, t.newDecoder()
	for at, inst := range instructions(code) {
		s.after = uint64(at + inst.Len)
		switch destination(inst) {
		case x86asm.RBP:
			address, _ := inst.Args[1].(x86asm.Mem)
			s.frameless = inst.Args[1] != x86asm.RSP && (inst.Op != x86asm.LEA || address.Base != x86asm.RSP)
		case x86asm.RSP:
			before, _ := d.value(fn.pcsp, uint64(at))
			if after, _ := d.value(fn.pcsp, s.after); after == before {
				return s
			}
		}
	}
	return s
}

// switched tells whether a function that writes the stack pointer may have done so by the instruction at an offset.
func (t *Table) switched(fn *function, pc uint64, spDelta int32) (switched, frameless bool) {
	s, examined := t.switches[fn.entry]
	if !examined {
		return true, false
	}
	hasReturned := !s.frameless && spDelta == 0 // its epilogue has run
	return pc >= s.after && !hasReturned, s.frameless
}
