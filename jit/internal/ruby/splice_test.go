package ruby

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

func entry(kind capture.Kind, data string) []byte {
	e := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(kind)), uint32(len(data)))
	return slices.Concat(e, []byte(data), make([]byte, -len(data)&7))
}

func words(kind capture.Kind, words ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	return entry(kind, string(data))
}

var toyRuby = interpreter{TextStart: 0x1000, TextEnd: 0x9000, Loop: 0x5000}

const frameBytes = 0x100

// walkOf makes up a walk. A small letter is a method in Ruby, and "|" flags it as FINISH. A capital is a method in C. "!"
// is a corrupt frame, and "." is the outermost frame's end.
func walkOf(steps string, vmStack, tag uint64) []byte {
	walked := slices.Concat(words(1, runtime.Tag), words(kindInterpreter, toyRuby.TextStart, toyRuby.TextEnd, toyRuby.Loop),
		words(kindContext, vmStack, 0, 0, tag))
	for i, step := range []byte(steps) {
		id := uint64(step)
		described := slices.Concat(words(kindFunction, id, 1), entry(kindLabel, string(step)), words(kindDescribed, id))
		switch {
		case step == '|':
		case step == '.':
			walked = append(walked, words(capture.KindEnd, 0)...)
		case step == '!':
			walked = append(walked, words(kindFrame, 0, 0, flagCorrupt)...)
		case step <= 'Z':
			walked = slices.Concat(walked, described, words(kindFrame, id, toyRuby.TextStart+id, flagC))
		case strings.HasPrefix(steps[i+1:], "|"):
			walked = slices.Concat(walked, described, words(kindFrame, id, 7, flagFinish))
		default:
			walked = slices.Concat(walked, described, words(kindFrame, id, 7, 0))
		}
	}
	return walked
}

// stackOf makes up native frames, innermost first. "fnA" is the function of the method A, and a "?" before a name strips
// it. Those that start with "lib" are outside Ruby. A last "..." says that the stack is cut.
func stackOf(methods string, walked []byte) *code.NativeStack {
	methods, cut := strings.CutSuffix(methods, " ...")
	stack := &code.NativeStack{Whole: !cut, Walked: walked}
	for i, method := range strings.Fields(methods) {
		method, stripped := strings.CutPrefix(method, "?")
		frame := code.NativeFrame{PC: 0x8000, SP: uint64(i+1) * frameBytes, Method: method, Generated: method == "jit"}
		switch {
		case method == "loop":
			frame.Function = toyRuby.Loop
		case method == "core":
			frame.Method = "vm_exec_core"
		case strings.HasPrefix(method, "fn") && len(method) == 3:
			frame.Function = toyRuby.TextStart + uint64(method[2])
		case strings.HasPrefix(method, "lib") || frame.Generated:
			frame.PC = 0xa000
		}
		if stripped {
			frame.Method = code.Unknown
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

func newSource() *source { return Runtime{}.Attach(code.Target{}).(*source) }

// spell writes a spliced stack as stackOf reads one, with a "*" after what is optimized.
func spell(stack *code.NativeStack, spliced code.Spliced) string {
	var methods []string
	for _, frame := range spliced.Frames {
		switch {
		case frame.Name == nil:
			methods = append(methods, stack.Frames[frame.Native].Method)
		case frame.Name.Tier == code.Optimized:
			methods = append(methods, frame.Name.Frames[0].Method+"*")
		default:
			methods = append(methods, frame.Name.Frames[0].Method)
		}
	}
	if !spliced.Whole {
		methods = append(methods, "...")
	}
	return strings.ReplaceAll(strings.Join(methods, " "), code.Unknown, "?")
}

func TestSplice(t *testing.T) {
	for _, c := range []struct {
		name, native, walk, want, problem string
		vmStack, tag                      uint64
	}{
		{name: "one group", native: "core loop main", walk: "ab|.", want: "a b main"},
		{name: "a helper of the loop", native: "plus core loop main", walk: "a|.", want: "plus a main"},
		{name: "a block", native: "core loop yield fnE vm_call core loop main", walk: "b|Ea|.", want: "b E a main"},
		{name: "in C", native: "qsort fnS vm_call core loop main", walk: "Sa|.", want: "qsort fnS S a main"},
		{name: "after a tail call", native: "sort vm_call core loop main", walk: "Sa|.", want: "sort S a main"},
		{name: "stripped", native: "?fnS ?vm_call ?core ?loop main", walk: "Sa|.", want: "S a main"},
		{name: "an extension", native: "core loop yield libxml fnP core loop main", walk: "b|Pa|.", want: "b yield libxml fnP P a main"},
		{name: "two in C", native: "fnE call libx fnM core loop main", walk: "EMa|.", want: "fnE E call libx fnM M a main"},
		{name: "compiled", native: "push jit vm_sendish core loop main", walk: "ab|.", want: "push a* b main"},
		{name: "compiled, in C", native: "fnS jit loop main", walk: "Sa|.", want: "fnS S a main"},
		{name: "pushed, not begun", native: "yield fnE core loop main", walk: "b|Ea|.", want: "b E a main"},
		{name: "the same, cut", native: "yield fnE core loop ...", walk: "b|Ea|.", want: "b E a ..."},
		{name: "popped, not left", native: "loop yield fnE core loop main", walk: "Ea|.", want: "loop yield fnE E a main"},
		{name: "the same, cut", native: "loop yield fnE core loop ...", walk: "Ea|.", want: "loop yield fnE E a ..."},
		{name: "a cut native stack", native: "core loop yield ...", walk: "b|Ea|.", want: "b yield ? E a ..."},
		{name: "a cut walk", native: "core loop fnE core loop main", walk: "c|Eb", want: "c E b ..."},
		{name: "a thread of 3.1", native: "core loop start ...", walk: "a|.", vmStack: 3*frameBytes + 16, want: "a start"},
		{name: "a thread in C", native: "fnS start", walk: "S.", want: "fnS S start"},
		{name: "not Ruby's thread", native: "libpoll libstart", want: "libpoll libstart"},
		{name: "at the exit", native: "munmap main", walk: "!.", want: "munmap main"},
		{name: "another fiber's frames", native: "switch core loop main", walk: "a|.", tag: 9 * frameBytes, want: "switch ? ..."},
		{name: "corrupt", native: "core loop main", walk: "a!", want: "a ? ...", problem: corruptProblem},
		{name: "unmatched", native: "plus loop loop loop main", walk: "a|.", want: "plus ? a ...", problem: unmatchedProblem},
	} {
		s, stack := newSource(), stackOf(c.native, walkOf(c.walk, c.vmStack, c.tag))
		spliced, _ := s.Splice(stack)
		if got, problem := spell(stack, spliced), strings.Join(s.Status().Problems, ""); got != c.want || problem != c.problem {
			t.Errorf("%s: got %q and the problem %q, want %q and %q", c.name, got, problem, c.want, c.problem)
		}
	}
}

func TestMethodNames(t *testing.T) {
	for _, c := range []struct {
		label, base, class string
		singleton          bool
		want               string
	}{
		{"total", "total", "Shop::Cart", false, "Shop::Cart#total"},
		{"load", "load", "Cart", true, "Cart.load"},
		{"block (2 levels) in in", "in", "Cart", false, "block (2 levels) in Cart#in"},
		{"each", "", "Array", false, "Array#each"},
		{"total", "total", "#<Module:0x00007f>::Cart", false, "total"},
		{"block in <top (required)>", "<top (required)>", "", false, "block in <top (required)>@shop.rb"},
		{"caf\xe9", "caf\xe9", "", false, "caf\uFFFD"},
	} {
		d := description{label: []byte(c.label), baseLabel: []byte(c.base), class: []byte(c.class), singleton: c.singleton, path: []byte("/app/shop.rb")}
		if got := d.method(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// FuzzSplice checks that any walk leaves the native frames in their order, and a stack of a bounded size.
func FuzzSplice(f *testing.F) {
	f.Add("core loop yield fnE vm_call jit loop main", walkOf("b|Ea|.", 0, 0))
	f.Add("?fnS core loop ...", slices.Concat(walkOf("SSa!", 0, 0x200), words(kindLiteral, uint64(kindLabel), 8, 1<<60)))
	f.Fuzz(func(t *testing.T, native string, walked []byte) {
		stack := stackOf(native, walked)
		spliced, _ := newSource().Splice(stack)
		last := -1
		for _, frame := range spliced.Frames {
			if frame.Name != nil {
				continue
			}
			if frame.Native <= last || frame.Native >= len(stack.Frames) {
				t.Fatalf("native frame %d comes after %d, of %d", frame.Native, last, len(stack.Frames))
			}
			last = frame.Native
		}
		if len(spliced.Frames) > len(stack.Frames)+len(walked)/8+1 {
			t.Fatalf("there are %d frames", len(spliced.Frames))
		}
	})
}
