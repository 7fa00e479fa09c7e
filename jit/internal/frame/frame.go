// Package frame steps over generated frames that the frame pointer does not describe.
//
// Until a function has pushed its frame pointer, and after it has popped it, that register is still the caller's, and
// following it would silently skip the caller. The instructions at the PC show when that is so.
package frame

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	lookAhead  = 96   // bytes of code examined
	maxLayouts = 2048 // remembered by a Reader
)

// layout says where the return address is at one instruction.
type layout struct {
	known   bool   // otherwise the frame pointer is the best guide
	above   uint64 // bytes between SP and the return address
	savedFP bool   // the caller's frame pointer is just below the return address, and not in its register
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

// Reader steps over frames by reading the code of a process. The code is read some milliseconds after the sample. If it
// has been freed by then, the layout last seen at that address is used.
type Reader struct {
	memory *remote.Memory
	seed   maphash.Seed
	byText map[uint64]layout // by the hash of the code, as an address may be reused
	byPC   map[uint64]layout
	text   [lookAhead]byte
}

// NewReader returns a reader for a process. It does no I/O.
func NewReader(pid code.PID) *Reader {
	return &Reader{memory: remote.Of(int(pid)), seed: maphash.MakeSeed(), byText: map[uint64]layout{}, byPC: map[uint64]layout{}}
}

// Exited stops the reading of memory, which is no longer this process's.
func (r *Reader) Exited() {
	r.memory.Abandon()
}

// Step moves the cursor to the caller if the code at its PC shows where that is, and the caller is in one of the
// executable mappings. Otherwise the result is ByFramePointer.
func (r *Reader) Step(c *code.Cursor, maps []code.Mapping) code.Unwind {
	s := r.layoutAt(c.PC)
	caller, ok := c.Word(c.SP + s.above)
	if !s.known || ok && !slices.ContainsFunc(maps, func(m code.Mapping) bool { return m.Start < caller && caller <= m.End }) {
		return code.ByFramePointer
	}
	return s.step(c)
}

func (r *Reader) layoutAt(pc uint64) layout {
	text, err := r.memory.ReadSome(pc, r.text[:])
	if err != nil || erased(text) {
		return r.byPC[pc]
	}
	key := maphash.Bytes(r.seed, text)
	s, ok := r.byText[key]
	if !ok {
		s = layoutAt(text, 0)
		remember(r.byText, key, s)
	}
	remember(r.byPC, pc, s)
	return s
}

// erased recognises what runtimes fill freed code with: x86's breakpoint, or zeros.
func erased(text []byte) bool {
	return bytes.HasPrefix(text, []byte{0xcc}) || bytes.HasPrefix(text, []byte{0, 0})
}

func remember(layouts map[uint64]layout, key uint64, s layout) {
	if len(layouts) == maxLayouts {
		clear(layouts)
	}
	layouts[key] = s
}

// At tells from the instructions at an offset how many bytes lie between SP and the return address, and whether the last eight of
// them hold the caller's frame pointer. If that is not known, the frame pointer is the best guide.
func At(function []byte, offset int) (frameBytes uint64, savedFP, known bool) {
	s := layoutAt(function, offset)
	return s.above, s.savedFP, s.known
}

// PythonTrampoline steps over one of CPython's trampolines, given its size and the offset of the cursor's PC in it. It
// reads no code, so it also works after the process has gone. It returns ByFramePointer for a size that it does not know.
func PythonTrampoline(c *code.Cursor, size, offset uint64) code.Unwind {
	return trampolineLayout(size, offset).step(c)
}
