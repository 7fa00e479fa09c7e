package x86frame

import (
	"encoding/hex"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

const base = 0x1000

// code is an image with no symbols.
type code []byte

func (c code) Code(address uint64) []byte {
	if address-base >= uint64(len(c)) {
		return nil
	}
	return c[address-base:]
}

func (code) Function(uint64) (machinecode.Function, bool) { return machinecode.Function{}, false }

// assemble takes bytes in hex, with a mark: | before an interrupted instruction, or ^ at a return address.
func assemble(t testing.TB, text string) (code, machinecode.Query) {
	text = strings.ReplaceAll(text, " ", "")
	at := strings.IndexAny(text, "|^")
	bytes, err := hex.DecodeString(text[:at] + text[at+1:])
	if err != nil {
		t.Fatal(err)
	}
	return bytes, machinecode.Query{PC: base + uint64(at/2), Interrupted: text[at] == '|'}
}

func (e Expression) String() string {
	if !e.Known() {
		return "?"
	}
	text := [...]string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"}[e.Register]
	for i, offset := range e.Offsets {
		if i > 0 {
			text = "[" + text + "]"
		}
		if offset != 0 {
			text += fmt.Sprintf("%+d", offset)
		}
	}
	return text
}

// summary gives the return address and the caller's bp by the best layout.
func summary(f Frame) string {
	switch {
	case f.Root:
		return "root"
	case f.Signal != nil:
		return "signal " + f.Signal.PC.String()
	case len(f.Layouts) == 0:
		return "none"
	case !f.Layouts[0].Certain:
		return "guess"
	}
	return fmt.Sprint(f.Layouts[0].PC, " ", f.Layouts[0].Registers[BP])
}

const (
	prologue  = "55 4889e5"      // push rbp; mov rbp, rsp
	leave     = "c9 c3"          // leave; ret
	callRAX   = "ffd0"           // call rax
	alloca    = "4829c4"         // sub rsp, rax
	realign   = "4883e4c0"       // and rsp, -64
	spin      = "ebfe"           // jmp .
	sigreturn = "48c7c00f000000" // mov rax, 15
)

var frames = []struct{ name, code, want string }{
	{"no frame", "| 48ffcf 75fb c3", "[sp] bp"},
	{"a push", "53 | 90 5b c3", "[sp+8] bp"},
	{"before the prologue", "|" + prologue + callRAX + leave, "[sp] bp"},
	{"inside the prologue", "55 | 4889e5" + callRAX + leave, "[sp+8] [sp]"},
	{"after the epilogue", prologue + "c9 | c3", "[sp] bp"},
	{"alloca", prologue + alloca + callRAX + "^" + leave, "[bp+8] [bp]"},
	{"before a realignment", "| 4889e0" + realign + "50 5c c3", "[sp] bp"},                    // mov rax, rsp; ...; push rax; pop rsp
	{"after a realignment", "4889e0" + realign + "50 | 488b2424 c3", "[[sp]] bp"},             // ...; mov rsp, [rsp]
	{"vector instructions", "55 | 62f17c48 104424 01 c5f877 c4e2f3f6c3 5d c3", "[sp+8] [sp]"}, // vmovups; vzeroupper; mulx
	{"a tail call through the GOT", "53 | 5b ff2500100000", "[sp+8] bp"},
	{"the PLT's first entry", "ff3500100000 | ff2500100000", "[sp+16] bp"},
	// lea r11, [rsp-0x2000]; 1: sub rsp, 0x1000; cmp rsp, r11; jne 1b; add rsp, 0x2000; ret
	{"a loop that probes the stack", "4c8d9c2400e0ffff 4881ec00100000 | 4c39dc 75f4 4881c400200000 c3", "[r11+8192] bp"},
	{"a loop that pushes", "| 50 ffc9 75fb 4883c418 c3", "none"},
	{"a call that halts, and then another function", "f4 53 e8f9ffffff ^ 53 5b c3", "[sp+8] bp"},
	{"a call that may not return, and then another function", "53" + callRAX + "^ 53 5b c3", "[sp+8] bp"},
	{"a call with an unaligned stack", "c3" + prologue + "50" + callRAX + "^ 58 5d c3", "[bp+8] [bp]"},
	{"a function right after a call", "53" + callRAX + "4883ec18" + callRAX + "^ 53 5b c3", "[sp+24] bp"},
	{"a function that never returns", "c3 55 53 50" + callRAX + "^ ebfc", "[sp+24] [sp+16]"},
	{"a loop that may be inside any frame", "c3 |" + spin, "none"},
	{"a case that jumps to the next", "c3 55 ffe0 5d c3 | ffe0", "[sp+8] [sp]"},
	{"a return address that follows no call", "90 ^ c3", "none"},
	{"a signal trampoline", "90 ^" + sigreturn + "0f05", "signal [sp+168]"},
	{"the child of clone", "0f05 85c0 750a 31ed 5f" + callRAX + "^ b03c 0f05 f4 c3", "root"},
	{"the parent of clone", "0f05 85c0 750a 31ed 5f" + callRAX + "b03c 0f05 f4 | c3", "[sp] bp"},
	{"a cleared frame pointer alone", "55 31ed" + callRAX + "^ 5d c3", "[sp+8] [sp]"},
	{"the end of a fiber", "55 ffe3 ^ 4831ff e800100000 f4", "root"},
}

func TestFrames(t *testing.T) {
	for _, c := range frames {
		image, query := assemble(t, c.code)
		if got := summary(New(image, 64, 0).Frame(query)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheEntryPointIsARootUnlessItIsAFunction(t *testing.T) {
	for text, want := range map[string]string{
		"31ed" + realign + callRAX + "^ f4": "root",
		"50" + callRAX + "^ 58 c3":          "[sp+8] bp",
	} {
		image, query := assemble(t, text)
		if got := summary(New(image, 64, base).Frame(query)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestDepthOfTheFramePointer(t *testing.T) {
	const unknown = -1
	for text, want := range map[string]int{
		prologue + "53 4883ec28" + callRAX + "^" + leave:      48,
		prologue + "50 50" + callRAX + "^ 4883c410" + leave:   16,
		prologue + alloca + callRAX + "^" + leave:             unknown,
		prologue + "7403" + alloca + callRAX + "^" + leave:    unknown,
		prologue + realign + callRAX + "^" + leave:            unknown,
		prologue + "50 50 ffc9 75fa" + callRAX + "^" + leave:  unknown,
		"55 4889fd" + callRAX + "^ 5d c3" /* mov rbp, rdi */ : unknown,
	} {
		image, query := assemble(t, text)
		query.Thorough = true
		f := New(image, 64, 0).Frame(query)
		if f.HasDepth != (want != unknown) || f.HasDepth && int(f.Depth) != want {
			t.Errorf("%s: got %d (known: %v), want %d", text, f.Depth, f.HasDepth, want)
		}
	}
}

func TestWhatACallReaches(t *testing.T) {
	// 0: jmp 3;  2: ret;  3: ret;  4: jmp rax;  6: call 0;  b: call 4;  10: call rax;  12: nop
	image, _ := assemble(t, "| eb01 c3 c3 ffe0 e8f5ffffff e8f4ffffff ffd0 90")
	a := New(image, 64, 0)
	if c := a.CallBefore(base + 0xb); c.Open() || !c.Reaches(base+3) || c.Reaches(base+2) {
		t.Errorf("a call and a tail call: %+v", c)
	}
	if !a.CallBefore(base+0x10).Open() || !a.CallBefore(base+0x12).Open() {
		t.Error("a jump or a call through a pointer may lead anywhere")
	}
	if c := a.CallBefore(base + 0x13); c != nil {
		t.Errorf("after a nop: %+v", c)
	}
}

// counted is an endless image that repeats its code, and counts how often it is read.
type counted struct {
	code
	reads int
}

func (c *counted) Code(address uint64) []byte {
	c.reads++
	at := int(address % uint64(len(c.code)))
	return []byte(strings.Repeat(string(c.code), 2+16/len(c.code))[at:])
}

func TestWorkIsBounded(t *testing.T) {
	for _, text := range []string{"| 90", "| 50", "| 7400", "| e801000000 90"} {
		repeated, query := assemble(t, text)
		image := &counted{code: repeated}
		if f := New(image, 64, 0).Frame(query); len(f.Layouts) > 0 && f.Layouts[0].Certain || image.reads > 8*maxSteps {
			t.Errorf("%s for ever: %s, after %d reads", text, summary(f), image.reads)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const push, branch, jumpRAX, ret = "50", "7400", "ffe0", "c3"
	fullFrame := strings.Repeat(push, maxStores)
	for name, text := range map[string]string{
		"branches in a full frame": "|" + fullFrame + strings.Repeat(branch, maxSteps),
		// Each jump may start a function, whose cases are all the later ones. The last case refutes it.
		"cases": strings.Repeat(jumpRAX, 4<<10) + "58 58" + ret + "7400 |" + spin,
	} {
		image, query := assemble(t, text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		New(image, 64, 0).Frame(query)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 200 {
			t.Errorf("%s: %d MiB were allocated", name, allocated)
		}
	}
}

func FuzzFrame(f *testing.F) {
	for _, c := range frames {
		image, query := assemble(f, c.code)
		f.Add([]byte(image), uint16(query.PC-base), query.Interrupted, false)
	}
	f.Fuzz(func(t *testing.T, image []byte, offset uint16, interrupted, narrow bool) {
		bits, registers := 64, Register(RegisterCount)
		if narrow {
			bits, registers = 32, R8
		}
		a, query := New(code(image), bits, base), machinecode.Query{PC: base + uint64(offset), Interrupted: interrupted, Thorough: true}
		a.CallBefore(query.PC)
		for _, l := range a.Frame(query).Layouts {
			if !l.PC.Known() || !l.Registers[SP].Known() {
				t.Errorf("a layout lacks the PC or SP: %v", l)
			}
			for _, e := range append(l.Registers[:], l.PC) {
				if e.Register >= registers {
					t.Errorf("%d-bit code has no register %d", bits, e.Register)
				}
			}
		}
	})
}
