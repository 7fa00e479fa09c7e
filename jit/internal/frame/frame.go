// Package frame steps over generated frames that have no unwind table.
//
// Until a function has set its frame pointer, and after it has restored it, that register is still the caller's, and
// following it would silently skip the caller. So it is followed only on evidence: the instructions from the PC on, or
// a frame that has no return address under the frame pointer. With neither, the stack is cut.
package frame

import (
	"bytes"
	"hash/maphash"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	windowBytes = 256  // of code, looked at at a time
	maxLayouts  = 8192 // remembered by a Reader
	layoutBytes = 280  // of each of those, in a map
	// maxInstructions is how many are followed from a PC, on all paths together.
	maxInstructions = 1024
)

// layout says where the return address is at one instruction.
type layout struct {
	known   bool   // it is at a fixed distance from SP
	above   uint64 // that distance
	savedFP bool   // the caller's frame pointer is just below the return address, and not in its register

	framed bool // instead, the frame pointer is the function's own
	// leavesStack is for code that gives neither answer and loads another SP, or returns to what it pushes. It may have popped its return address.
	leavesStack bool

	exits Exits // on arm64, in place of all those
}

func (s layout) step(c *code.Cursor) code.Unwind {
	if !s.known {
		return code.ByFramePointer
	}
	slot, fp := c.SP+s.above, c.FP
	pc, ok := c.Word(slot)
	if ok && s.savedFP {
		fp, ok = c.Word(slot - 8)
	}
	if !ok {
		return code.Stuck
	}
	c.PC, c.SP, c.FP = pc, slot+8, fp
	return code.Stepped
}

// Function is the piece of code that a runtime has announced around a PC. The zero value is none.
type Function struct {
	Start, End uint64
	Loaded     code.Time // tells it from others that have had its address
}

// JustEntered reports whether a PC is in the function's first few instructions. Those may call other code to set up its
// frame, as V8's baseline code does, so what follows the call says nothing of them.
func (f Function) JustEntered(pc uint64) bool {
	const entryBytes = 32
	return pc-f.Start <= entryBytes && f != (Function{})
}

// A position is a PC, and for a return address the function that it is in.
type position struct {
	pc       uint64
	exact    bool
	function Function
}

type remembered struct {
	layout
	text  uint64 // the hash of the first bytes, as an address may be reused
	batch uint64 // in which that was last checked
}

// Reader steps over frames by reading the code of a process. The code is read some milliseconds after the sample. If it
// has been freed by then, the layout last seen at that address is used.
type Reader struct {
	arch    code.Arch
	memory  *remote.Memory
	seed    maphash.Seed
	layouts map[position]remembered

	batch       uint64
	buffer      [2 * windowBytes]byte
	window      []byte // of buffer, as read in this batch
	windowStart uint64
}

// NewReader returns a reader for a process. It does no I/O.
func NewReader(pid code.PID) *Reader {
	return &Reader{arch: code.Host, memory: remote.Of(int(pid)), seed: maphash.MakeSeed(), layouts: map[position]remembered{}}
}

// BeginBatch says that samples have been taken since the code was read.
func (r *Reader) BeginBatch() {
	r.batch++
	r.window = nil
}

// Exited stops the reading of memory, which is no longer this process's.
func (r *Reader) Exited() {
	r.memory.Abandon()
}

// Step moves the cursor to the caller, or returns ByFramePointer if that is seen to lead there. maps are the executable
// mappings.
func (r *Reader) Step(c *code.Cursor, f Function, maps code.Mappings) code.Unwind {
	if r.arch == code.ARM64 {
		return r.stepARM64(c, f, maps)
	}
	if !c.Exact && r.skipsNothing(c, maps) {
		return code.ByFramePointer
	}
	s := r.layoutAt(c.PC, c.Exact, f)
	switch caller, copied := c.Word(c.SP + s.above); {
	case s.framed && (!f.JustEntered(c.PC) || r.startsWithPrologue(f)), s.known && s.savedFP && c.FP == c.SP+s.above-8:
		return code.ByFramePointer
	case s.known && copied && isCode(caller, maps):
		return s.step(c)
	case c.Exact && !s.leavesStack && r.skipsNothing(c, maps):
		return code.ByFramePointer
	case !c.Exact && (!s.known || s.savedFP) && r.startsWithPrologue(f):
		return code.ByFramePointer
	}
	return code.Stuck
}

// skipsNothing reports whether no word from SP up to the frame pointer can be a return address.
func (r *Reader) skipsNothing(c *code.Cursor, maps code.Mappings) bool {
	if _, copied := c.Word(c.FP); !copied || c.FP < c.SP {
		return false
	}
	for at := c.SP; at < c.FP; at += 8 {
		if word, copied := c.Word(at); !copied || isCode(r.arch.CodeAddress(word), maps) {
			return false
		}
	}
	return true
}

func isCode(returnAddress uint64, maps code.Mappings) bool {
	return code.IsMapped(maps, returnAddress-1)
}

func (r *Reader) startsWithPrologue(f Function) bool {
	if f == (Function{}) {
		return false
	}
	at := position{pc: f.Start, exact: true, function: f}
	known, ok := r.layouts[at]
	if !ok {
		text := r.text(f.Start)
		known.framed = r.arch == code.AMD64 && isPrologue(text) || r.arch == code.ARM64 && isPrologueARM64(text)
		r.remember(at, known)
	}
	return known.framed
}

// layoutAt reads the code at an interrupted PC again in each batch, but only once for a call in a known function.
func (r *Reader) layoutAt(pc uint64, exact bool, f Function) layout {
	at := position{pc: pc, exact: exact}
	if !exact {
		at.function = f
	}
	known, ok := r.layouts[at]
	if ok && (at.function != (Function{}) || known.batch == r.batch) {
		return known.layout
	}
	text := r.text(pc)
	if len(text) == 0 || r.erased(text) {
		return known.layout
	}
	if hash := maphash.Bytes(r.seed, text); !ok || hash != known.text {
		known = remembered{layout: r.explore(pc, exact), text: hash}
	}
	known.batch = r.batch
	r.remember(at, known)
	return known.layout
}

func (r *Reader) explore(pc uint64, exact bool) layout {
	if r.arch == code.ARM64 {
		return layout{exits: ExitsAt(r.text, pc, exact)}
	}
	return explore(r.text, pc, exact)
}

// text returns the code from an address on: a whole instruction at least, or nothing if it cannot be read.
func (r *Reader) text(address uint64) []byte {
	offset := address % windowBytes
	if start := address - offset; r.window == nil || start != r.windowStart {
		r.windowStart = start
		r.window, _ = r.memory.ReadSome(start, r.buffer[:])
	}
	text := r.window[min(int(offset), len(r.window)):]
	return text[:min(len(text), windowBytes)]
}

// erased recognises what runtimes fill freed code with: a breakpoint, or zeros.
func (r *Reader) erased(text []byte) bool {
	if r.arch == code.ARM64 {
		return a64.Decode(text).Op == a64.Trap
	}
	return bytes.HasPrefix(text, []byte{0xcc}) || bytes.HasPrefix(text, []byte{0, 0})
}

// Bytes estimates the memory held.
func (r *Reader) Bytes() int { return layoutBytes * len(r.layouts) }

// Trim keeps a part, from 0 to 1, of the layouts. Any of them takes one read to get back.
func (r *Reader) Trim(part float64) {
	count, kept := int(part*float64(len(r.layouts))), map[position]remembered{}
	for at, known := range r.layouts {
		if len(kept) < count {
			kept[at] = known
		}
	}
	r.layouts = kept
}

func (r *Reader) remember(at position, known remembered) {
	if len(r.layouts) >= maxLayouts {
		clear(r.layouts)
	}
	r.layouts[at] = known
}

// At tells from the x86-64 instructions at an offset how many bytes lie between SP and the return address, and whether the last eight of
// them hold the caller's frame pointer. If that is not known, the frame pointer is the best guide.
func At(function []byte, offset int) (frameBytes uint64, savedFP, known bool) {
	if code.Host != code.AMD64 {
		return 0, false, false
	}
	s := layoutAt(function, offset)
	return s.above, s.savedFP, s.known
}

func layoutAt(function []byte, offset int) layout {
	return explore(func(at uint64) []byte { return function[min(at, uint64(len(function))):] }, uint64(offset), true)
}

// PythonTrampoline steps over one of CPython's trampolines, given its size and the offset of the cursor's PC in it. It
// reads no code, so it also works after the process has gone. It returns ByFramePointer for a size that it does not know.
func PythonTrampoline(c *code.Cursor, size, offset uint64) code.Unwind {
	if code.Host == code.AMD64 {
		return trampolineLayout(size, offset).step(c)
	} else if exit, known := trampolineExit(size, offset); known {
		return exit.step(c)
	}
	return code.ByFramePointer
}
