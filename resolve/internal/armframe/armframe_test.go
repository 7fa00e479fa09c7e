package armframe

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// code is an image with no symbols.
type code struct {
	start uint64
	bytes []byte
}

func (c code) Code(address uint64) []byte {
	return c.bytes[min(address-c.start, uint64(len(c.bytes))):]
}

func (code) Function(uint64) (machinecode.Function, bool) { return machinecode.Function{}, false }

const (
	start = 0x1000

	pushRecord = "a9be7bfd 910003fd " // stp x29, x30, [sp, #-32]!; mov x29, sp
	popRecord  = "a8c27bfd "          // ldp x29, x30, [sp], #32
	callX1     = "d63f0020 "
	ret        = "d65f03c0 "
	spin       = "14000000 "
	svc        = "d4000001 "
	loadSlot   = "90000010 f9400211 91000210 " // adrp x16, 0; ldr x17, [x16]; add x16, x16, #0
	brX17      = "d61f0220 "
)

// assemble takes instructions in hex, with a mark: | before an interrupted one, or ^ at a return address.
func assemble(t testing.TB, text string) (c code, q machinecode.Query) {
	c.start = start
	for field := range strings.FieldsSeq(text) {
		if field == "|" || field == "^" {
			q = machinecode.Query{PC: start + uint64(len(c.bytes)), Interrupted: field == "|"}
			continue
		}
		w, err := strconv.ParseUint(field, 16, 32)
		if err != nil {
			t.Fatal(err)
		}
		c.bytes = binary.LittleEndian.AppendUint32(c.bytes, uint32(w))
	}
	return c, q
}

func show(f cfi.Formula) string {
	text := fmt.Sprintf("x%d%+d", f.Reg, f.Offsets[0])
	for _, offset := range f.Offsets[1:] {
		text = fmt.Sprintf("[%s]%+d", text, offset)
	}
	return strings.NewReplacer("x31", "sp", "+0", "").Replace(text)
}

// summary gives the caller's PC and stack pointer by the best layout.
func summary(f Frame) string {
	both := func(l Layout) string { return show(l[arch.ARM64.PC]) + " " + show(l[sp]) }
	switch {
	case f.Root:
		return "root"
	case f.Signal != nil:
		return "signal " + both(f.Signal)
	case len(f.Certain) > 0:
		return both(f.Certain[0])
	case len(f.Guesses) > 0:
		return "perhaps " + both(f.Guesses[0])
	}
	return "unknown"
}

var frames = map[string]struct{ code, want string }{
	"a leaf":                  {"| 91000400 " + ret, "x30 sp"},
	"before the prologue":     {"| d503233f " + pushRecord + callX1 + popRecord + "d50323bf " + ret, "x30 sp"},
	"at a call":               {pushRecord + callX1 + "^ " + popRecord + ret, "[sp+8] sp+32"},
	"after the epilogue":      {pushRecord + callX1 + popRecord + "| d65f0bff", "x30 sp"},
	"after alloca":            {pushRecord + "cb2063ff " + callX1 + "^ 910003bf " + popRecord + ret, "[x29+8] x29+32"},
	"a size in a register":    {"d284000c cb2c63ff f90003fe " + callX1 + "f94003fe d284000c | 8b2c63ff " + ret, "[sp] sp+8192"},
	"a loop that probes":      {"d14043e9 d14007ff | f90003ff eb2963ff 54ffffa1 914043ff " + ret, "perhaps x30 sp"},
	"it never returns":        {pushRecord + callX1 + "^ " + spin, "[x29+8] x29+32"},
	"a call that does not":    {pushRecord + callX1 + "^ a9bf7bfd " + callX1 + "a8c17bfd " + ret, "[x29+8] x29+32"},
	"a shadow call stack":     {"f800865e " + pushRecord + callX1 + "^ " + popRecord + "f85f8e5e " + ret, "[x29+8] x29+32"},
	"a call to outlined code": {"aa1e03e1 94000003 ^ aa0103fe " + ret + ret, "x1 sp"},
	"a jump through x1":       {"| f9400001 d61f0020", "perhaps x30 sp"},
	"a PLT entry":             {"| d503245f " + loadSlot + "d503219f " + brX17, "x30 sp"},
	"the PLT's first entry":   {"a9bf7bf0 | " + loadSlot + brX17, "x30 sp+16"},
	"a long veneer":           {"| 58000050 d61f0200", "x30 sp"},
	"longjmp":                 {"a945781d | f9403402 9100005f d61f03c0", "perhaps x30 sp"},
	"no call before":          {"91000400 ^ " + ret, "unknown"},
	"the signal trampoline":   {"d503201f ^ d2801168 " + svc, "signal [sp+568] [sp+560]"},
	"musl's clone":            {svc + "b4000040 " + ret + "a8c103e1 " + callX1 + "^ d2800ba8 " + svc, "root"},
	"makecontext's root":      {"d503201f ^ aa1303e0 b5ffffe0 " + spin, "root"},
}

func TestFrames(t *testing.T) {
	for name, test := range frames {
		image, q := assemble(t, test.code)
		if got := summary(New(image, 0).Frame(q)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestTheEntryPointIsARootOnlyIfItClearsTheFramePointer(t *testing.T) {
	for text, want := range map[string]bool{"d280001d " + callX1 + "^ " + spin: true, pushRecord + callX1 + "^ " + spin: false} {
		if image, q := assemble(t, text); New(image, start).Frame(q).Root != want {
			t.Errorf("%s: want root %v", text, want)
		}
	}
}

func TestACalleeHasWhatItJumpsTo(t *testing.T) {
	image, q := assemble(t, "94000002 ^ "+ret+"14000002 "+ret+callX1+ret)
	c := New(image, 0).CallBefore(q.PC)
	if !c.Reaches(start+20) || c.Reaches(start+12) || c.Open() || len(c.Calls()) != 1 || c.Calls()[0] != start+20 {
		t.Errorf("got %+v", c)
	}
}

func TestLongjmpKeepsNoFramePointerOfItsCallers(t *testing.T) {
	image, q := assemble(t, "a945101d | f9403402 9100005f d61f03c0") // ldp x29, x4, [x0, #80]; …; mov sp, x2; br x30
	if f := New(image, 0).Frame(q); len(f.Certain) > 0 || len(f.Guesses) != 1 || f.Guesses[0][fp].Offsets != nil {
		t.Errorf("got %+v", f)
	}
}

func TestTheSignalTrampolineFollowsNoCall(t *testing.T) {
	if image, q := assemble(t, callX1+"^ d2801168 "+svc); New(image, 0).CallBefore(q.PC) != nil {
		t.Error("it is taken for the return address of the function before it")
	}
}

func FuzzFrame(f *testing.F) {
	for _, test := range frames {
		image, q := assemble(f, test.code)
		f.Add(image.bytes, uint16(q.PC-start), q.Interrupted)
	}
	f.Fuzz(func(t *testing.T, bytes []byte, at uint16, interrupted bool) {
		a, q := New(code{start, bytes}, start), machinecode.Query{PC: start + uint64(at), Interrupted: interrupted, Thorough: true}
		a.CallBefore(q.PC)
		frame := a.Frame(q)
		for _, l := range append(frame.Certain, frame.Guesses...) {
			cfi.Derive(arch.ARM64, l, false).Step(&cfi.Regs{Known: 1<<33 - 1}, cfi.Stack{Bytes: bytes})
		}
	})
}
