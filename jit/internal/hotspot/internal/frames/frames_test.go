package frames

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	codeAt, stackAt = 0x10000, 0x7000
	callerPC        = 0xca11
	callerFP        = 0xf4a3e
)

// step is an instruction, and the stack just before it: a letter a word, from SP up. R is the return address, F the
// caller's FP, and a dot something else. FP holds the caller's unless F has been pushed, and then points to it.
type step struct{ hex, stack string }

func assemble(t *testing.T, steps []step) (c Code, pcs []uint64) {
	c = Code{Address: codeAt, BlobStart: codeAt}
	for _, s := range steps {
		bytes, err := hex.DecodeString(strings.ReplaceAll(s.hex, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		pcs, c.Bytes = append(pcs, codeAt+uint64(len(c.Bytes))), append(c.Bytes, bytes...)
	}
	c.BlobEnd = codeAt + uint64(len(c.Bytes))
	return c, pcs
}

// wantCaller checks the best rule at every instruction.
func wantCaller(t *testing.T, steps []step, rules func(c Code, pc uint64) []Rule) {
	t.Helper()
	c, pcs := assemble(t, steps)
	for i, s := range steps {
		cursor := code.Cursor{SP: stackAt, FP: callerFP, StackBase: stackAt, Exact: true, Registers: make([]uint64, 16)}
		for _, letter := range s.stack {
			cursor.Stack = binary.LittleEndian.AppendUint64(cursor.Stack, map[rune]uint64{'R': callerPC, 'F': callerFP, '.': 1}[letter])
		}
		if at := strings.IndexByte(s.stack, 'F'); at >= 0 {
			cursor.FP = stackAt + 8*uint64(at)
		}
		rule := rules(c, pcs[i])[0]
		pc, _ := rule.PC.At(&cursor)
		sp, _ := rule.SP.At(&cursor)
		fp, _ := rule.FP.At(&cursor)
		if pc != callerPC || fp != callerFP || sp != stackAt+8*uint64(len(s.stack)) {
			t.Errorf("at %s: pc %#x, sp %#x, fp %#x by %+v", s.hex, pc, sp, fp, rule)
		}
	}
}

func TestEveryInstructionOfAMethod(t *testing.T) {
	m := Method{FrameBytes: 32, FrameComplete: codeAt + 12}
	wantCaller(t, []step{
		{"89 84 24 00 c0 fe ff", "R"}, // the stack bang
		{"55", "R"},                   // push rbp
		{"48 83 ec 10", "FR"},         // sub rsp, 16
		{"48 01 d0", "..FR"},          // add rax, rdx
		{"ff 34 24", "..FR"},          // push [rsp]
		{"8f 44 24 08", "...FR"},      // pop [rsp+8]
		{"c5 f8 77", "..FR"},          // vzeroupper
		{"48 83 c4 10", "..FR"},       // add rsp, 16
		{"5d", "FR"},                  // pop rbp
		{"49 3b 67 28", "R"},          // cmp rsp, [r15+40]
		{"0f 87 01 00 00 00", "R"},    // ja to the next but one
		{"c3", "R"},                   // ret
		{"e9 00 00 01 00", "R"},       // jmp to the safepoint handler
	}, func(c Code, pc uint64) []Rule { return append(m.At(c, pc, true), m.AtSafepoint()...) })
}

func TestEveryInstructionOfJDK8sPow(t *testing.T) {
	m := Method{FrameBytes: 32, FrameComplete: codeAt}
	arithmetic := func(stack string) []step { return slices.Repeat([]step{{"d9 e8", stack}}, 2*epilogue[code.AMD64]) } // fld1
	wantCaller(t, slices.Concat(
		arithmetic("...FR"),
		[]step{{"48 83 ec 08", "...FR"}}, // sub rsp, 8
		arithmetic("....FR"),
		[]step{
			{"48 83 c4 08", "....FR"}, // add rsp, 8
			{"d9 2c 24", "...FR"},     // fldcw [rsp]
			{"48 83 c4 08", "...FR"},  // add rsp, 8
		},
		arithmetic("..FR"),
	), func(c Code, pc uint64) []Rule { return append(m.At(c, pc, true), m.AtSafepoint()...) })
}

// A look ahead that ends within the epilogue would count the frame twice, and so skip a caller.
func TestNoRuleFromHalfAnEpilogue(t *testing.T) {
	m := Method{FrameBytes: 96, FrameComplete: codeAt}
	for padding := range 80 {
		whole, _ := assemble(t, []step{
			{hex: "90 90 90 90 53 57 e8 00 00 01 00 5b 5f"}, // a call with two arguments pushed, and popped
			{hex: strings.Repeat("90", padding)},
			{hex: "48 83 c4 50 5d 49 3b 67 28 0f 87 01 00 00 00 c3"}, // the epilogue
		})
		for known := 13 + padding; known <= len(whole.Bytes); known++ {
			c := whole
			c.Bytes = c.Bytes[:known]
			for _, pc := range []uint64{codeAt, codeAt + 13 + uint64(max(padding-5, 0))} {
				for _, rule := range m.At(c, pc, true) {
					if rule != Fixed(m.FrameBytes, JavaCall) {
						t.Fatalf("at %#x with %d nops and %d bytes: %+v", pc, padding, known, rule)
					}
				}
			}
		}
	}
}

func TestSPIsSavedOnlyInAMethodsBody(t *testing.T) {
	c, pcs := assemble(t, []step{
		{hex: "55 48 83 ec 10"},          // the prologue
		{hex: "66 0f 3a 61 06 0d"},       // pcmpestri
		{hex: "5c 90 90 90 90 90 90 90"}, // pop rsp
		{hex: "48 83 c4 10 5d"},          // the epilogue
		{hex: "c3"},
	})
	m := Method{FrameBytes: 32, FrameComplete: pcs[1]}
	for i, want := range []bool{false, true, true, false, false} {
		if got := m.MaySaveSP(c, pcs[i]); got != want {
			t.Errorf("instruction %d: got %v", i, got)
		}
	}
}

func TestEveryInstructionOfAStub(t *testing.T) {
	wantCaller(t, []step{
		{"55", "R"},            // push rbp
		{"48 8b ec", "FR"},     // mov rbp, rsp
		{"53", "FR"},           // push rbx
		{"48 ff c9", ".FR"},    // dec rcx
		{"74 02", ".FR"},       // je out of the loop
		{"eb f9", ".FR"},       // jmp to the dec
		{"48 83 e4 f0", ".FR"}, // and rsp, -16
		{"c5 f8 77", "....FR"}, // vzeroupper
		{"c9", "....FR"},       // leave
		{"c3", "R"},            // ret
	}, func(c Code, pc uint64) []Rule { return Stub{}.At(c, pc, true) })
}

func TestCallBefore(t *testing.T) {
	for _, test := range []struct {
		hex    string
		target uint64
		isCall bool
	}{
		{"e8 fb ff ff ff", codeAt, true},
		{"49 ba 08 07 06 05 04 03 02 01 41 ff d2", 0x0102030405060708, true},
		{"ff d6", 0, true},
		{"ff 53 40", 0, true},
		{"ff e6", 0, false},
		{"48 01 d0", 0, false},
	} {
		c, _ := assemble(t, []step{{hex: test.hex}})
		if target, isCall := CallBefore(c, c.BlobEnd); target != test.target || isCall != test.isCall {
			t.Errorf("%s: %#x, %v", test.hex, target, isCall)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add([]byte("\x50\x55\x48\x8b\xec\x41\x55\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5"), uint8(8), true, false)
	f.Add([]byte("\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\xc0\x03\x5f\xd6"), uint8(4), true, true)
	f.Fuzz(func(t *testing.T, bytes []byte, offset uint8, interrupted, arm64 bool) {
		c := Code{Address: codeAt, Bytes: bytes, BlobStart: codeAt, BlobEnd: codeAt + uint64(len(bytes))}
		if arm64 {
			c.Arch = code.ARM64
		}
		pc := codeAt + uint64(offset)
		_, rules := Interpreted(c, offset%2 == 0, pc, interrupted)
		rules = append(rules, Method{Arch: c.Arch, FrameBytes: 32, FrameComplete: codeAt + 12}.At(c, pc, interrupted)...)
		for kind := range Upcall + 1 {
			rules = append(rules, Stub{Kind: kind}.At(c, pc, interrupted)...)
		}
		CallBefore(c, pc)
		for _, rule := range rules {
			if _, known := rule.PC.At(&code.Cursor{}); known && rule.PC.Loads > 0 {
				t.Errorf("%+v reads a stack that is not there", rule)
			}
		}
	})
}
