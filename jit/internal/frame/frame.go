// Package frame steps over generated frames that the frame pointer does not describe.
//
// Until a function has pushed its frame pointer, and after it has popped it, that register is still the caller's, and
// following it would silently skip the caller. The instructions at the PC show when that is so.
package frame

import (
	"hash/maphash"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	lookAhead = 96   // bytes of code examined
	maxShapes = 2048 // remembered by a Reader
)

// shape says where the return address is at one instruction.
type shape struct {
	known   bool   // otherwise the frame pointer is the best guide
	above   uint64 // bytes between SP and the return address
	savedFP bool   // the caller's frame pointer is just below the return address, and not in its register
}

func (s shape) step(c *code.Cursor) code.Unwind {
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

// Reader steps over frames by reading the code of a live process.
type Reader struct {
	pid    code.PID
	seed   maphash.Seed
	shapes map[uint64]shape // by the hash of the code, as an address may be reused
	text   [lookAhead]byte
}

// NewReader returns a reader for a process. It does no I/O.
func NewReader(pid code.PID) *Reader {
	return &Reader{pid: pid, seed: maphash.MakeSeed(), shapes: map[uint64]shape{}}
}

// Step moves the cursor to the caller if the code at its PC shows where that is. Where it does not, or may not be read,
// the result is ByFramePointer.
func (r *Reader) Step(c *code.Cursor) code.Unwind {
	local := []unix.Iovec{{Base: &r.text[0], Len: lookAhead}}
	remote := []unix.RemoteIovec{{Base: uintptr(c.PC), Len: lookAhead}}
	n, err := unix.ProcessVMReadv(int(r.pid), local, remote, 0)
	if err != nil {
		return code.ByFramePointer
	}
	key := maphash.Bytes(r.seed, r.text[:n])
	s, ok := r.shapes[key]
	if !ok {
		if len(r.shapes) == maxShapes {
			clear(r.shapes)
		}
		s = shapeAt(r.text[:n])
		r.shapes[key] = s
	}
	return s.step(c)
}

// PythonTrampoline steps over one of CPython's trampolines, given its size and the offset of the cursor's PC in it. It
// reads no code, so it also works after the process has gone. It returns ByFramePointer for a size that it does not know.
func PythonTrampoline(c *code.Cursor, size, offset uint64) code.Unwind {
	return trampolineShape(size, offset).step(c)
}
