package frames

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

const callerSP, theMethod, signature = 0x8000, 0x3e70d, 0x3f << 48

// armStep is an instruction, and the state just before it. The stack has a letter a word, from SP up to the caller's:
// R is the return address, F the caller's FP, S its SP, M the Method, f a link to F, and a dot something else. After a
// space come the registers that are not as at the entry: L if the link register is lost, P if FP points to F, p if it
// points to f, and X if it is lost.
type armStep struct {
	word  uint32
	state string
}

func armCode(jdk int, steps []armStep) Code {
	c := Code{ABI: ABI{code.ARM64, jdk}, Address: codeAt, BlobStart: codeAt, BlobEnd: codeAt + 4*uint64(len(steps))}
	for _, s := range steps {
		c.Bytes = binary.LittleEndian.AppendUint32(c.Bytes, s.word)
	}
	return c
}

func (s armStep) cursor() *code.Cursor {
	stack, changed, _ := strings.Cut(s.state, " ")
	c := &code.Cursor{SP: callerSP - 8*uint64(len(stack)), FP: callerFP, Exact: true, Registers: make([]uint64, 33)}
	at := func(letter byte) uint64 { return c.SP + 8*uint64(strings.IndexByte(stack, letter)) }
	c.StackBase, c.Registers[30] = c.SP, callerPC|signature
	c.Registers[9], c.Registers[12], c.Registers[13], c.Registers[20] = callerSP, theMethod, callerSP, callerSP
	for _, letter := range stack {
		words := map[rune]uint64{'R': callerPC | signature, 'F': callerFP, 'S': callerSP, 'M': theMethod, 'f': at('F'), '.': 1}
		c.Stack = binary.LittleEndian.AppendUint64(c.Stack, words[letter])
	}
	for _, letter := range changed {
		if letter == 'L' {
			c.Registers[30] = 1
		} else {
			c.FP = map[rune]uint64{'P': at('F'), 'p': at('f'), 'X': 1}[letter]
		}
	}
	return c
}

// wantARMCaller checks the best rule at every instruction that has a state.
func wantARMCaller(t *testing.T, jdk int, steps []armStep, rules func(c Code, pc uint64) []Rule) {
	t.Helper()
	c := armCode(jdk, steps)
	for i, s := range steps {
		if s.state == "-" {
			continue
		}
		found, cursor := rules(c, codeAt+4*uint64(i)), s.cursor()
		if len(found) == 0 {
			t.Fatalf("instruction %d has no rule", i)
		}
		// A jump to a register may be a return, until its target is found to follow no call.
		rule := found[slices.IndexFunc(found, func(r Rule) bool { pc, _ := r.PC.At(cursor); return pc != 0 || r == found[len(found)-1] })]
		pc, _ := rule.PC.At(cursor)
		sp, _ := rule.SP.At(cursor)
		fp, _ := rule.FP.At(cursor)
		if code.ARM64.CodeAddress(pc) != callerPC || fp != callerFP || sp != callerSP {
			t.Errorf("at instruction %d: pc %#x, sp %#x, fp %#x by %+v", i, pc, sp, fp, rule)
		}
	}
}

func TestEveryInstructionOfAnARMMethod(t *testing.T) {
	m := Method{Arch: code.ARM64, FrameBytes: 32, FrameComplete: codeAt + 4*10}
	wantARMCaller(t, 21, slices.Concat([]armStep{
		{0x6b09011f, ""},         // cmp w8, w9
		{0x54000080, ""},         // b.eq #16
		{0x90000808, ""},         // adrp x8, #0x100000
		{0x91010108, ""},         // add x8, x8, #64
		{0xd61f0100, ""},         // br x8
		{0xd14053e9, ""},         // sub x9, sp, #20, lsl #12
		{0xf900013f, ""},         // str xzr, [x9]
		{0xd503231f, ""},         // paciaz
		{0xd10083ff, ""},         // sub sp, sp, #32
		{0xa9017bfd, "...."},     // stp x29, x30, [sp, #16]
		{0x9b027c3d, "..FR"},     // mul x29, x1, x2
		{0x10000068, "..FR X"},   // adr x8, #12
		{0xcb090908, "..FR X"},   // sub x8, x8, x9, lsl #2
		{0xd61f0100, "..FR X"},   // br x8
		{0xa9bf07e0, "..FR X"},   // stp x0, x1, [sp, #-16]!
		{0x94040000, "....FR X"}, // bl #0x100000
	}, slices.Repeat([]armStep{{0xd503201f, "....FR XL"}}, 12), []armStep{ // nop
		{0xa8c107e0, "....FR XL"}, // ldp x0, x1, [sp], #16
		{0xa9417bfd, "..FR XL"},   // ldp x29, x30, [sp, #16]
		{0x910083ff, "..FR"},      // add sp, sp, #32
		{0xd503239f, ""},          // autiaz
		{0xf9422788, ""},          // ldr x8, [x28, #1096]
		{0xeb2863ff, ""},          // cmp sp, x8
		{0x54000048, ""},          // b.hi #8
		{0xd65f03c0, ""},          // ret
		{0x10ffff88, ""},          // adr x8, #-16
		{0xf9023388, ""},          // str x8, [x28, #1120]
		{0x90000808, ""},          // adrp x8, #0x100000
		{0x91010108, ""},          // add x8, x8, #64
		{0xd61f0100, ""},          // br x8
	}), func(c Code, pc uint64) []Rule { return append(m.At(c, pc, true), m.AtSafepoint()...) })
}

// interpretedRules also checks that the Method is found, unless the frame is gone.
func interpretedRules(t *testing.T, steps []armStep, isEntry bool) func(Code, uint64) []Rule {
	return func(c Code, pc uint64) []Rule {
		phase, rules := Interpreted(c, isEntry, pc, true)
		s := steps[(pc-codeAt)/4]
		cursor := s.cursor()
		if !isEntry {
			cursor.Registers[12] = 1
		}
		if method, _, ok := Activation(cursor, phase, c.ABI); ok != (isEntry || strings.Contains(s.state, " ")) || ok && method != theMethod {
			t.Errorf("at %#x in phase %d: the method is %#x, %v", pc, phase, method, ok)
		}
		return rules
	}
}

func TestEveryInstructionOfAnARMInterpreterEntry(t *testing.T) {
	steps := []armStep{
		{0xf107d47f, ""},                  // cmp x3, #501
		{0x54000069, ""},                  // b.ls #12
		{0x927cedbf, ""},                  // and sp, x13, #-16
		{0x14040000, ""},                  // b #0x100000
		{0xaa1403e8, ""},                  // mov x8, x20
		{0xf81f8d1f, ""},                  // str xzr, [x8, #-8]!
		{0xb5ffffe3, ""},                  // cbnz x3, #-4
		{0x927ced1f, ""},                  // and sp, x8, #-16
		{0xa9ba5bf4, ".."},                // stp x20, x22, [sp, #-96]!
		{0xa90333e8, ".............."},    // stp x8, x12, [sp, #48]
		{0xa9057bfd, ".......M......"},    // stp x29, x30, [sp, #80]
		{0x910143fd, ".......M..FR.."},    // add x29, sp, #80
		{0xa90437ff, ".......M..FR.. P"},  // stp xzr, x13, [sp, #64]
		{0xd63f0100, ".......M.SFR.. P"},  // blr x8
		{0xd61f0120, ".......M.SFR.. PL"}, // br x9
	}
	wantARMCaller(t, 17, steps, interpretedRules(t, steps, true))
}

func TestEveryInstructionOfAnARMBytecode(t *testing.T) {
	steps := []armStep{
		{0xa9bf7bfd, ".......M.SFR PL"},   // stp x29, x30, [sp, #-16]!
		{0x910003fd, "f........M.SFR PL"}, // mov x29, sp
		{0xd63f0100, "f........M.SFR pL"}, // blr x8
		{0x910003bf, "f........M.SFR pL"}, // mov sp, x29
		{0xa8c17bfd, "f........M.SFR pL"}, // ldp x29, x30, [sp], #16
		{0xf85f83a9, ".......M.SFR PL"},   // ldur x9, [x29, #-8]
		{0x910003bf, ".......M.SFR PL"},   // mov sp, x29
		{0xa8c17bfd, "-"},                 // ldp x29, x30, [sp], #16
		{0xaa0903f4, ""},                  // mov x20, x9
		{0x927cee9f, ""},                  // and sp, x20, #-16
		{0xd65f03c0, ""},                  // ret
		{0xd61f0120, ".......M.SFR PL"},   // br x9
	}
	wantARMCaller(t, 25, steps, interpretedRules(t, steps, false))
}

func TestEveryInstructionOfAnARMAdapter(t *testing.T) {
	wantARMCaller(t, 17, []armStep{
		{0xb40000e8, ""},        // cbz x8, #28
		{0xa9bf7bfd, ""},        // stp x29, x30, [sp, #-16]!
		{0x910003fd, "FR"},      // mov x29, sp
		{0x0c887fe0, "FR P"},    // st1 {v0.1d}, [sp], x8
		{0xd63f0100, "..FR P"},  // blr x8
		{0x910003bf, "..FR PL"}, // mov sp, x29
		{0xa8c17bfd, "FR PL"},   // ldp x29, x30, [sp], #16
		{0x910003ed, ""},        // mov x13, sp
		{0xd10043ff, ""},        // sub sp, sp, #16
		{0xf9401d88, ".."},      // ldr x8, [x12, #56]
		{0xd61f0100, ".."},      // br x8
	}, func(c Code, pc uint64) []Rule { return Stub{Kind: Adapter}.At(c, pc, true) })
}

func TestEveryInstructionOfAnARMStub(t *testing.T) {
	wantARMCaller(t, 17, []armStep{
		{0xa9bf7bfd, ""},      // stp x29, x30, [sp, #-16]!
		{0x910003fd, "FR"},    // mov x29, sp
		{0xb4000062, "FR P"},  // cbz x2, #12
		{0x97fffff0, "FR P"},  // bl #-64
		{0x17fffffe, "FR PL"}, // b #-8
		{0x910003bf, "FR PL"}, // mov sp, x29
		{0xa8c17bfd, "FR PL"}, // ldp x29, x30, [sp], #16
		{0xd65f03c0, ""},      // ret
	}, func(c Code, pc uint64) []Rule { return Stub{}.At(c, pc, true) })
}

func TestARMCallsAndTheReturnBarrier(t *testing.T) {
	c := armCode(21, []armStep{
		{word: 0x94000010}, // bl #64
		{word: 0xd28acf08}, // mov x8, #0x5678
		{word: 0xf2a24688}, // movk x8, #0x1234, lsl #16
		{word: 0xf2dfffe8}, // movk x8, #0xffff, lsl #32
		{word: 0xd63f0100}, // blr x8
		{word: 0xf942db88}, // ldr x8, [x28, #1456]
		{word: 0x9100011f}, // mov sp, x8
	})
	for pc, want := range map[uint64]uint64{codeAt + 4: codeAt + 64, codeAt + 8: 0, codeAt + 20: 0xffff12345678} {
		if target, isCall := CallBefore(c, pc); target != want || isCall != (want != 0) {
			t.Errorf("before %#x: %#x, %v", pc, target, isCall)
		}
	}
	if at, before := ReturnBarrier(c, codeAt+20), ReturnBarrier(c, codeAt+16); at != 1456 || before != 0 {
		t.Errorf("the barrier has the offset %d, and the call before it %d", at, before)
	}
}
