package hotspot

//go:generate ../capture/compile.sh bpf/walker.bpf.c

import (
	"cmp"
	_ "embed" // for the walker
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
)

// A virtual thread that resumes gets back only its innermost frames. The outermost of those returns to a stub, the
// return barrier, and the others stay in stack chunks on the Java heap, from where the walker copies them.

//go:embed bpf/walker.bpf.o
var walkerObject []byte

var walker = &code.Walker{Object: walkerObject}

// These are in bpf/walker.bpf.c too.
const (
	walkerTag                          = 0x746f7073746f68
	kindCarrier, kindChunk, kindFrames = capture.KindOwn, capture.KindOwn + 1, capture.KindOwn + 2
)

const (
	// continuationRoot is the outermost frame of a virtual thread. Its callers are those of whichever thread carries it.
	continuationRoot  = "jdk.internal.vm.Continuation.enter"
	continuationYield = "jdk.internal.vm.Continuation.doYield"
	maxHeapFrames     = 4096
)

var onHeap = &code.Name{
	Frames: []code.Frame{{Method: code.Unknown}}, NoCode: true,
	Hint: "a virtual thread's outer frames were on the Java heap; they are copied only with BPF (see bpf in status), and not while they are being moved",
}

func isContinuationRoot(name *code.Name) bool {
	return name.Frames[len(name.Frames)-1].Method == continuationRoot
}

// virtualThreads completes the stacks that end at the return barrier.
type virtualThreads struct {
	jvm    *jvm
	target code.Target

	barrier           uint64 // 0 until a stack has ended there
	enterSpecial      uint64 // an address in that method at which its frame is built; 0 if not known
	enterSpecialBytes uint64
	attachment        code.Attachment
	chunk             []byte
	splice            capture.Splice
}

// meet is told of the return barrier. Only then is the walker attached, so that other JVMs do not pay for it.
func (v *virtualThreads) meet(barrier uint64, entryOffset uint32) {
	if v.barrier != 0 {
		return
	}
	if v.barrier = barrier; v.target.Capturer == nil {
		return
	}
	pointerOffset, libcErr := capture.ThreadPointerOffset(v.jvm.counters.memory, code.List(v.jvm.maps))
	layout, err := v.jvm.vm.Continuations(entryOffset, pointerOffset)
	if err = cmp.Or(libcErr, err); err != nil {
		v.jvm.shared.AddProblem(fmt.Sprintf("the frames that virtual threads have on the heap cannot be read: %v", err))
		return
	}
	config, _ := binary.Append(nil, binary.LittleEndian, layout)
	v.attachment = v.target.Capturer.Attach(v.target, walker, config)
	if entry, err := v.jvm.vm.EnterSpecial(); err == nil {
		if b, err := v.jvm.blobs.at(entry, code.Now()); err == nil && b.IsWrapper && b.FrameBytes > 0 {
			v.enterSpecial, v.enterSpecialBytes = b.FrameComplete, b.FrameBytes
		}
	}
}

// leaveThaw moves the cursor from a stub that brings frames back from the heap to the carrier's frames. The stub has no
// return address, and meanwhile the virtual thread has no frame on the stack.
func (v *virtualThreads) leaveThaw(c *code.Cursor) bool {
	if v.enterSpecial == 0 || !capture.HasTag(c.Walked, walkerTag) {
		return false
	}
	for kind, entry := range capture.Entries(c.Walked) {
		if sp := entry.Word(0); kind == kindCarrier && sp >= c.SP {
			c.PC, c.SP, c.FP = v.enterSpecial, sp, sp+v.enterSpecialBytes-16
			return true
		}
	}
	return false
}

// isThawStub knows those stubs by the names that they have had.
func isThawStub(name *code.Name) bool {
	stub := name.Frames[0].Method
	return strings.HasPrefix(stub, "Cont thaw") || stub == "cont_thaw" || strings.HasPrefix(stub, "cont_returnBarrier")
}

func (v *virtualThreads) close() {
	if v.attachment != nil {
		v.attachment.Close()
	}
}

// complete puts the frames from the heap in the place of the barrier, if they lead to the root.
func (v *virtualThreads) complete(stack *code.NativeStack) (code.Spliced, bool) {
	last := len(stack.Frames) - 1
	if last < 1 || stack.Frames[last].PC+1 != v.barrier || !capture.HasTag(stack.Walked, walkerTag) {
		return code.Spliced{}, false
	}
	yielding, ok := yielder(stack.Frames)
	if !ok {
		return code.Spliced{}, false
	}
	v.splice.Reset()
	for i := range last {
		v.splice.Keep(i)
	}
	defer func() { clear(v.chunk) }() // frames hold secrets
	var first, end uint64
	for kind, entry := range capture.Entries(stack.Walked) {
		switch kind {
		case kindCarrier:
			// Between the barrier and the entry lie only arguments. Otherwise the entry is that of an inner continuation.
			const maxArguments = 256 * 8
			if entry.Word(0)-stack.Frames[last].SP > maxArguments+16 {
				return code.Spliced{}, false
			}
		case kindChunk:
			clear(v.chunk)
			first, end, v.chunk = entry.Word(0), entry.Word(1), v.chunk[:0]
		case kindFrames:
			if v.chunk = append(v.chunk, entry...); uint64(len(v.chunk)) < end-first+frames.ChunkLead {
				continue
			}
			c := code.Cursor{Time: stack.Innermost.Time, Stack: v.chunk, StackBase: first - frames.ChunkLead}
			if reachedRoot, ok := v.addChunk(&c, first, end, yielding); !ok {
				return code.Spliced{}, false
			} else if reachedRoot {
				return v.splice.Result(true)
			}
		}
	}
	return code.Spliced{}, false
}

// yielder returns the method that has asked for the thread's frames to be moved to the heap, or "". They become part of a
// chunk only once all are copied, and it is then the first there. ok is false if they may be moving for another reason.
func yielder(stack []code.NativeFrame) (method string, ok bool) {
	if i := slices.IndexFunc(stack, func(f code.NativeFrame) bool { return f.Method == continuationYield }); i >= 0 && i+1 < len(stack) {
		return stack[i+1].Method, stack[i+1].Method != code.Unknown
	}
	return "", !slices.ContainsFunc(stack, mayFreeze)
}

// mayFreeze reports whether a frame may be moving the thread's frames to the heap. Since JDK 24 that also happens where
// a monitor is awaited.
func mayFreeze(f code.NativeFrame) bool {
	return elfsym.IsNamed(f.Image, libraryName) && (f.Method == code.Unknown || strings.Contains(f.Method, "reeze") || strings.Contains(f.Method, "preempt"))
}

// addChunk adds the frames of one chunk. It fails unless each is at a call of Java code, and if the first may be the
// yielding one, which is on the stack too.
func (v *virtualThreads) addChunk(c *code.Cursor, first, end uint64, yielding string) (reachedRoot, ok bool) {
	j := v.jvm
	position := frames.ChunkFrame{ABI: abiOf(j.vm), Top: first}
	for range maxHeapFrames {
		if c.PC, ok = position.PC(c); !ok || !j.vm.InCodeCache(c.PC) {
			return false, false
		}
		position.Enter(c, j.sites.inInterpreter(c.PC, c.Time))
		s, err := j.frameAt(c)
		if err != nil || !s.callsJava || !s.blob.IsMethod && !s.interpreted() {
			return false, false
		}
		name, err := j.nameOf(s, c)
		if err != nil {
			name = j.unnamed(err, c.Time)
		}
		if method := name.Frames[len(name.Frames)-1].Method; position.Top == first && yielding != "" && (method == yielding || err != nil) {
			return false, false
		}
		if v.splice.Add(name); isContinuationRoot(name) {
			return true, true
		}
		var more bool
		if position, more, ok = position.Caller(c, s.interpreted(), s.blob.FrameBytes, end); !more {
			return false, ok
		}
	}
	return false, false
}
