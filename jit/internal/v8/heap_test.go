package v8

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

const toyBase, toyBytes = 0x100000, 4096

// toyHeap is the memory of a Node 26 with a few objects.
type toyHeap struct {
	bytes []byte
	used  uint64
	maps  map[instanceType]uint64
	*layout
}

func (h *toyHeap) Read(spans ...remote.Span) error {
	for _, span := range spans {
		if at := span.Address - toyBase; at > uint64(len(h.bytes)) || copy(span.Into, h.bytes[at:]) < len(span.Into) {
			return errors.New("not mapped")
		}
	}
	return nil
}

func newToyHeap(t testing.TB) *toyHeap {
	l, _ := fixedLayout(version{14, 6})
	next := int32(firstNonStringType)
	if err := l.complete(func(name string) (int32, bool) {
		next++
		switch name {
		case "CodeKindBaseline":
			return 11, true
		case "type_JSFunction__JS_FUNCTION_TYPE":
			return 2066, true
		}
		return next, name[:5] == "type_"
	}); err != nil {
		t.Fatal(err)
	}
	h := &toyHeap{bytes: make([]byte, toyBytes), used: 16, maps: map[instanceType]uint64{l.mapType: toyBase + 1}, layout: &l}
	h.set(toyBase+1, 0, toyBase+1)
	h.set(toyBase+1, 8, uint64(l.mapType)<<32)
	return h
}

func (h *toyHeap) set(object uint64, at offset, word uint64) {
	binary.LittleEndian.PutUint64(h.bytes[object-1-toyBase+uint64(at):], word)
}

func (h *toyHeap) add(kind instanceType, words ...uint64) uint64 {
	if h.maps[kind] == 0 {
		h.maps[kind] = h.add(h.mapType, uint64(kind)<<32)
	}
	object := toyBase + h.used + 1
	for _, word := range slices.Concat([]uint64{h.maps[kind]}, words) {
		binary.LittleEndian.PutUint64(h.bytes[h.used:], word)
		h.used += 8
	}
	return object
}

func (h *toyHeap) addBytes(kind instanceType, contents string) uint64 {
	object := h.add(kind, uint64(len(contents))<<32)
	h.used += uint64(copy(h.bytes[h.used:], contents)+7) &^ 7
	return object
}

func smiOf(n int) uint64 { return uint64(n) << 32 }

type toyFunction struct{ function, shared, bytecode, name uint64 }

// addFunction makes one whose first instruction is on the second line of a script of its own.
func (h *toyHeap) addFunction(name string, id int) (f toyFunction) {
	f.name = h.add(consString|oneByteBit, smiOf(len(name)+1), h.addBytes(oneByteBit, name[:1]), h.addBytes(oneByteBit, name[1:]))
	script := h.add(h.ScriptType, h.addBytes(oneByteBit, "\nf()\n"), h.addBytes(oneByteBit, "t.js"), 0, 0, 0, 0, 0, smiOf(id))
	scope := h.add(h.ScopeType, uint64(h.FunctionScope), 0, 0, 0, smiOf(5), f.name, 0, 0)
	positions := h.addBytes(h.trustedBytesType, string(binary.AppendVarint([]byte{0}, int64(newPosition(2, -1)))))
	f.bytecode = h.add(h.BytecodeType, smiOf(1), 0, positions)
	f.shared = h.add(h.SharedType, f.bytecode, 0, scope, 0, script, 0, smiOf(1))
	f.function = h.add(h.FirstFunctionType, 0, 0, 0, f.shared, toyBase+1)
	return f
}

func (h *toyHeap) source() *source {
	s := Runtime{}.Attach(code.Target{}).(*source)
	s.heap, s.sizes = newHeap(h, h.layout), lazySizes{table: toySizes, tried: true}
	return s
}

// sampleOf has one interpreted frame, and is taken now.
func sampleOf(f toyFunction) *code.NativeStack {
	stack, _ := binary.Append(nil, binary.LittleEndian, []uint64{smiOf(63), f.bytecode, 1, f.function, toyBase + 1, 0, 0})
	return &code.NativeStack{
		Frames:    []code.NativeFrame{{SP: toySP, Method: interpreterName}, {SP: toySP + uint64(len(stack))}},
		Innermost: code.Cursor{Time: code.Now(), Stack: stack, StackBase: toySP},
	}
}

// innermost names a sample in a batch of its own.
func innermost(s *source, sample *code.NativeStack) code.Frame {
	s.heap.beginBatch()
	if spliced, ok := s.Splice(sample); ok && spliced.Frames[0].Name != nil {
		return spliced.Frames[0].Name.Frames[0]
	}
	return code.Frame{}
}

func TestAnUnwalkedFunctionIsNamedOnlyIfItWasThere(t *testing.T) {
	h := newToyHeap(t)
	s, f := h.source(), h.addFunction("total", 7)
	want := func(when string, sample *code.NativeStack, method string) {
		t.Helper()
		if got := innermost(s, sample); got.Method != method || method != code.Unknown && (got.File != "t.js" || got.Line != 2) {
			t.Errorf("%s: got %+v, want %s", when, got, method)
		}
	}
	want("at first sight", sampleOf(f), code.Unknown)
	want("once seen", sampleOf(f), "total")
	want("at first sight, in an older script", sampleOf(h.addFunction("older", 6)), "older")

	sample := sampleOf(f)
	h.set(f.function, 0, 0)
	want("with its closure gone", sample, "total")

	sample, newer := sampleOf(f), h.addFunction("newer", 8)
	h.set(f.function, 0, h.maps[h.FirstFunctionType])
	h.set(f.function, h.FunctionShared, newer.shared)
	h.set(newer.shared, sharedData, f.bytecode)
	h.set(f.shared, 0, 0)
	want("with another at both its addresses", sample, code.Unknown)
	want("that other, later", sampleOf(f), "newer")
}

func TestAMovedFunctionIsFollowed(t *testing.T) {
	h := newToyHeap(t)
	s, f := h.source(), h.addFunction("total", 7)
	innermost(s, sampleOf(h.addFunction("newer", 8)))
	h.set(f.function, 0, h.add(h.FirstFunctionType, 0, 0, 0, f.shared, toyBase+1)-1)
	if got := innermost(s, sampleOf(f)); got.Method != "total" {
		t.Errorf("got %+v", got)
	}
}

func TestAStringThatHoldsItselfIsRefused(t *testing.T) {
	h := newToyHeap(t)
	s, f := h.source(), h.addFunction("total", 7)
	h.set(f.name, stringFirst, f.name)
	innermost(s, sampleOf(f))
	if got := innermost(s, sampleOf(f)); got.Method != code.Unknown {
		t.Errorf("got %+v", got)
	}
}

// addOptimized makes code of outer, with inner inlined from its first instruction on, and returns where that is.
func (h *toyHeap) addOptimized(outer, inner toyFunction, kind uint32) uint64 {
	positions := h.addBytes(h.trustedBytesType, string(binary.AppendVarint([]byte{0}, int64(newPosition(0, 0)))))
	calls := h.addBytes(h.trustedBytesType, string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(newPosition(2, -1))), 0)))
	literals := h.add(firstReceiverType-1, smiOf(1), inner.shared)
	data := h.add(firstReceiverType-1, smiOf(12), calls, 0, 0, literals, 0, 0, 0, outer.shared, calls, smiOf(32), 0, 0)
	object := h.add(h.codeType, data, positions, 0, 0, 0, uint64(kind)<<32, 32)
	h.maps[h.headerType] = h.add(h.mapType, uint64(h.headerType)<<32)
	h.used = (h.used + 63) &^ 31
	stream := h.add(h.headerType, object)
	h.used += 96
	h.set(object, codeStart, stream-1+h.headerBytes)
	return stream - 1 + h.headerBytes
}

func optimizedSample(f toyFunction, pc uint64) *code.NativeStack {
	sample := sampleOf(f)
	sample.Frames[0] = code.NativeFrame{PC: pc, SP: toySP, Generated: true}
	return sample
}

func TestACallInlinedInItselfIsMarked(t *testing.T) {
	h := newToyHeap(t)
	outer := h.addFunction("outer", 7)
	pc := h.addOptimized(outer, h.addFunction("inner", 6), h.baselineKind+2)
	s := h.source()
	innermost(s, optimizedSample(outer, pc))
	if got := innermost(s, optimizedSample(outer, pc)); got.Method != "inner" {
		t.Fatalf("got %+v", got)
	}
	c := s.knownCode(pc)
	c.calls[0].at = newPosition(0, 0)
	clear(c.names)
	if got := innermost(s, optimizedSample(outer, pc)); got.Method != code.Unknown {
		t.Errorf("got %+v", got)
	}
}

func TestNewCodeOfTheSameFunctionIsNotTakenForWhatRan(t *testing.T) {
	for _, c := range []struct{ name, now, want string }{
		{"the same", "abcdefgh12345678", "inner"},
		{"with another pointer", "abcdXXXXXXXX5678", "inner"},
		{"given up", "ab" + strings.Repeat("\xcc", 14), "inner"},
		{"compiled again", "XbcdefghX2345678", code.Unknown},
	} {
		h := newToyHeap(t)
		outer := h.addFunction("outer", 7)
		pc := h.addOptimized(outer, h.addFunction("inner", 6), h.baselineKind+2) + instructionsBefore
		copy(h.bytes[pc-instructionsBefore-toyBase:], c.now)
		sample := optimizedSample(outer, pc)
		sample.Walked, _ = binary.Append(nil, binary.LittleEndian, []uint64{
			8<<32 | 1, tag,
			40<<32 | uint64(kindFrame), toySP + 40, uint64(roleOptimized), 0, outer.shared, 1<<32 | 7,
			24<<32 | uint64(kindInstructions), pc,
		})
		sample.Walked = append(sample.Walked, "abcdefgh12345678"...)
		if got := innermost(h.source(), sample); got.Method != c.want {
			t.Errorf("%s: got %+v, want %s", c.name, got, c.want)
		}
	}
}

func TestAWorkerIsNotTakenForTheOneWhoseMemoryItHas(t *testing.T) {
	const endedThread = math.MaxInt32
	for _, tid := range []int32{int32(os.Getpid()), endedThread} {
		h := newToyHeap(t)
		s, used := h.source(), h.used
		run := func(tid int32, name string) (interpreted, optimized string) {
			h.used, h.maps = used, map[instanceType]uint64{h.mapType: toyBase + 1}
			outer := h.addFunction("outer"+name, 7)
			pc := h.addOptimized(outer, h.addFunction("inner"+name, 6), h.baselineKind+2)
			for range 2 {
				a, b := sampleOf(outer), optimizedSample(outer, pc)
				a.Innermost.TID, b.Innermost.TID = tid, tid
				interpreted, optimized = innermost(s, a).Method, innermost(s, b).Method
			}
			return interpreted, optimized
		}
		run(0, "A")
		want := [2]string{"outerB", "innerB"}
		if tid == endedThread { // what is there now is a later worker's
			want = [2]string{code.Unknown, ""}
		}
		if interpreted, optimized := run(tid, "B"); [2]string{interpreted, optimized} != want {
			t.Errorf("thread %d has %q and %q, want %q", tid, interpreted, optimized, want)
		}
	}
}

func FuzzHeap(f *testing.F) {
	h := newToyHeap(f)
	outer, inner := h.addFunction("outer", 7), h.addFunction("inner", 6)
	pcs := []uint64{h.addOptimized(outer, inner, h.baselineKind+2), h.addOptimized(outer, inner, h.baselineKind+1)}
	begin, _ := binary.Append(nil, binary.LittleEndian, []uint64{8<<32 | 1, tag})
	frame, _ := binary.Append(nil, binary.LittleEndian, []uint64{40<<32 | uint64(capture.KindOwn), toySP + 40, 1, 0, outer.shared, 1<<32 | 7})
	f.Add(uint16(0), []byte{}, []byte{})
	f.Add(uint16(200), []byte{1}, slices.Concat(begin, frame))
	f.Fuzz(func(t *testing.T, at uint16, damage, walked []byte) {
		damaged := *h
		damaged.bytes = slices.Clone(h.bytes)
		copy(damaged.bytes[uint64(at)%h.used:], damage)
		s := damaged.source()
		for range 2 {
			for _, sample := range []*code.NativeStack{sampleOf(outer), optimizedSample(outer, pcs[0]), optimizedSample(outer, pcs[1])} {
				sample.Walked = walked
				innermost(s, sample)
			}
		}
		if s.Bytes()+s.compiled.bytes+s.scripts.bytes > 1<<20+1000*len(walked) {
			t.Errorf("a page of objects takes %d bytes", s.Bytes()+s.compiled.bytes+s.scripts.bytes)
		}
	})
}
