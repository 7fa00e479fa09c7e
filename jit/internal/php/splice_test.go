package php

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

func entry(kind capture.Kind, data []byte) []byte {
	e := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(kind)), uint32(len(data)))
	return slices.Concat(e, data, make([]byte, -len(data)&7))
}

func words(kind capture.Kind, words ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	return entry(kind, data)
}

// The addresses of a made-up PHP. A builtin's code is at the number of its letter.
const (
	loopAt, scriptAt, functionAt, generatorAt = 0x1000, 0x2000, 0x3000, 0x4000
	jitAt, regexAt, pcreAt                    = 0x5000, 0x6000, 0x7000
	loopFrameBytes                            = 0x28
)

func madeUpExecutor(framed uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, executor{
		Loop: span{loopAt, 0x100}, loopShape: loopShape{Body: loopAt + 0x20, FrameBytes: loopFrameBytes, Framed: framed},
		RunsScript: span{scriptAt, 0x100}, RunsFunction: span{functionAt, 0x100}, RunsGenerator: span{generatorAt, 0x100},
	})
	return slices.Concat(words(1, runtime.Tag), entry(kindExecutor, data))
}

func madeUpSource() *source {
	s := Runtime{}.Attach(code.Target{}).(*source)
	s.Refresh(code.MappingList{
		{Start: jitAt, End: jitAt + 0x100, Offset: 128 << 20},
		{Start: regexAt, End: regexAt + 0x100},
		{Start: pcreAt, End: pcreAt + 0x100, Path: "/lib/libpcre2-8.so.0"},
	}, false)
	return s
}

// walkOf makes up a walk from words. A small letter is a function, a capital a builtin, and "<" before one a delegator.
// After it may come how C has called it: as a /script, a /function or a /generator. "!" is a corrupt frame, "." the end,
// and "r14" says that the register had the innermost frame.
func walkOf(steps string) []byte {
	walked := slices.Concat(madeUpExecutor(0), words(kindThread, 1, 0))
	for step := range strings.FieldsSeq(steps) {
		if special, ok := map[string][]byte{".": words(capture.KindEnd, 0), "!": words(kindCorrupt, 0), "r14": words(kindThread, 1, 1)}[step]; ok {
			walked = append(walked, special...)
			continue
		}
		name, call, _ := strings.Cut(step, "/")
		name, delegates := strings.CutPrefix(name, "<")
		id, kind := uint64(name[0]), kindFrame
		if delegates {
			kind = kindDelegator
		} else if id < 'a' {
			kind = kindBuiltin
		}
		info := map[string]uint64{"script": callTop | callCode, "function": callTop, "generator": callTop | callGenerator}[call]
		walked = slices.Concat(walked, words(kindFunction, id, 1), entry(kindName, []byte(name)), words(kindDescribed, id), words(kind, id, info, id))
	}
	return walked
}

// stackOf makes up native frames, innermost first. "?A" is the unnamed code of the builtin A, and "zif_A" its named
// code. A last "..." says that the stack is cut.
func stackOf(methods string, walked []byte) *code.NativeStack {
	methods, cut := strings.CutSuffix(methods, " ...")
	stack := &code.NativeStack{Whole: !cut, Walked: walked}
	for method := range strings.FieldsSeq(methods) {
		frame := code.NativeFrame{Method: method, Image: "php", Generated: method == "jit", Function: uint64(method[len(method)-1])}
		frame.PC = map[string]uint64{
			"loop": loopAt, "zend_execute": scriptAt, "zend_call_function": functionAt, "zend_generator_resume": generatorAt, "jit": jitAt,
		}[method]
		if method[0] == '?' {
			frame.Method = code.Unknown
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

func TestFramesTakeTheLoopsPlace(t *testing.T) {
	const destructor = "loop zend_call_function zend_objects_store_del "
	for _, c := range []struct{ walk, native, want string }{
		{"a b/script .", "sin loop zend_execute", "sin a b zend_execute"},
		{"a/script .", "concat zend_x_helper_SPEC ZEND_X_HANDLER loop zend_execute", "concat a zend_execute"},
		{"a/script .", "concat ? ? loop zend_execute", "concat [unknown] a zend_execute"},
		{"a/script .", "concat jit loop zend_execute", "concat a zend_execute"},
		{"A a/script .", "sin zif_A loop zend_execute", "sin zif_A A a zend_execute"},
		{"A a/script .", "sin ?A ? loop zend_execute", "sin A a zend_execute"},
		{"A a/script .", "sin loop zend_execute", "sin A a zend_execute"},
		{"a/script .", "pcre ?F loop zend_execute", "pcre frameless a zend_execute"},
		{"a/function A b/script .", "loop zend_call_function zif_A loop zend_execute", "a A b zend_execute"},
		{"a/function A b/script .", "loop zend_call_function qsort ?A loop zend_execute", "a zend_call_function qsort A b zend_execute"},
		{"a/generator <c <b d/script .", "loop zend_generator_resume loop zend_execute", "a b c d zend_execute"},
		// A run with no loop yet, and loops whose runs have ended.
		{"a/function b/script .", "zend_call_function loop zend_execute", "zend_call_function b zend_execute"},
		{"b/script .", "loop zend_call_function loop zend_execute", "loop zend_call_function b zend_execute"},
		{"r14 a/function b/script .", destructor + "loop zend_call_function loop zend_execute",
			"a zend_call_function zend_objects_store_del loop zend_call_function b zend_execute"},
		// These could be matched in two ways, or in none.
		{"a/function b/script .", destructor + "loop zend_call_function loop zend_execute",
			"[unknown] zend_call_function zend_objects_store_del [unknown] zend_call_function [unknown] zend_execute"},
		{"a/function .", "loop zend_execute", "[unknown] zend_execute"},
		{"a/script .", "jump_fcontext loop zend_execute", "jump_fcontext [unknown] zend_execute"},
		// One of the two is cut.
		{"a/function A b/script .", "loop zend_call_function ...", "a zend_call_function [unknown] A b ..."},
		{"a b", "loop zend_execute", "a b ..."},
		{"a !", "loop zend_execute", "a [unknown] ..."},
		{"!", "sin loop zend_execute", "sin [unknown] ..."},
		{"a/script .", "resolve start_thread", ""},
	} {
		s, stack := madeUpSource(), stackOf(c.native, walkOf(c.walk))
		s.hasRun, s.frameless = true, map[uint64]*function{'F': newFunction("frameless", "")}
		spliced, done := s.Splice(stack)
		var got []string
		for _, frame := range spliced.Frames {
			if frame.Name != nil {
				got = append(got, frame.Name.Frames[0].Method)
			} else {
				got = append(got, stack.Frames[frame.Native].Method)
			}
		}
		if done && !spliced.Whole {
			got = append(got, "...")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.walk, c.native, got, c.want)
		}
	}
}

func TestOnlyLastingCorruptionIsAProblem(t *testing.T) {
	s := madeUpSource()
	for i, walk := range []string{"!", "!", "a/script .", "!", "!", "!"} {
		s.Splice(stackOf("loop zend_execute", walkOf(walk)))
		if problems := s.Status().Problems; (len(problems) > 0) != (i == 5) {
			t.Errorf("after walk %d the problems are %q", i, problems)
		}
	}
}

func TestALoopThatNeverHasFramesIsAProblem(t *testing.T) {
	for first, want := range map[string]int{".": 1, "a/script .": 0} {
		s := madeUpSource()
		for _, walk := range []string{first, ".", ".", "."} {
			s.Splice(stackOf("loop zend_execute", walkOf(walk)))
		}
		if problems := s.Status().Problems; len(problems) != want {
			t.Errorf("after %q the problems are %q", first, problems)
		}
	}
}

func TestNames(t *testing.T) {
	for _, c := range []struct{ name, class, want string }{
		{"total", `Shop\Cart`, `Shop\Cart::total`},
		{`Shop\{closure}`, `Shop\Cart`, "{closure}@a.php:7"},
		{`{closure:Shop\Cart::total():7}`, "", "{closure}@a.php:7"},
		{"run", "Job@anonymous\x00/srv/a.php:5$1f", "Job@anonymous(a.php:5)::run"},
		{"", "", "{main}@a.php"},
		{"gr\xf6sse", "", "gr\uFFFDsse"},
	} {
		d := description{firstLine: 7, name: []byte(c.name), class: []byte(c.class), file: []byte("/srv/a.php")}
		if got := newFunction(d.method(), "").method; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func FuzzSplice(f *testing.F) {
	f.Add(walkOf("a/generator <b A c/function B d/script ."), "jit loop zend_generator_resume ?A loop zend_call_function loop zend_execute")
	f.Add(walkOf("r14 a/function !"), "loop zend_objects_store_del loop ...")
	f.Fuzz(func(t *testing.T, walked []byte, native string) {
		stack := stackOf(native, walked)
		s := madeUpSource()
		s.Memory.Abandon()
		spliced, _ := s.Splice(stack)
		for _, frame := range spliced.Frames {
			if frame.Name == nil && frame.Native >= len(stack.Frames) || frame.Name != nil && len(frame.Name.Frames) != 1 {
				t.Errorf("got the frame %+v", frame)
			}
		}
	})
}
