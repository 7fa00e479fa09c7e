package frames

import (
	"bytes"
	"encoding/binary"

	"github.com/proffs/proffs/jit/internal/code"
)

// ChunkLead is how many bytes before the top of a frame hold its PC and FP.
const ChunkLead = 16

const localsSlot = -56

// ReturnBarrier knows the stub to which a virtual thread's outermost frame on the stack returns. That starts by loading SP
// from the JavaThread, which gives away the offset of _cont_entry. For any other address it returns 0.
func ReturnBarrier(c Code, pc uint64) (entryOffset uint32) {
	rest, ok := bytes.CutPrefix(c.from(pc), []byte("\x49\x8b\xa7")) // mov rsp, [r15+offset]
	if !ok || len(rest) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(rest)
}

// ChunkFrame is a frame in a stack chunk. Those are laid out as on the stack, except that an interpreter frame's pointers
// into the stack are counted in words from where they, or its FP, are (stackChunkFrameStream_x86.inline.hpp).
type ChunkFrame struct {
	Top uint64
	// unextended is Top before an interpreted callee made room for its locals; 0 if there is no such callee.
	unextended uint64
}

// PC returns the frame's return address, given a cursor that has the chunk as its stack.
func (f ChunkFrame) PC(c *code.Cursor) (uint64, bool) { return c.Word(f.Top - 8) }

// Enter sets the cursor's SP and FP to the frame's.
func (f ChunkFrame) Enter(c *code.Cursor, interpreted bool) {
	c.SP, c.FP = f.Top, 0
	if interpreted {
		words, _ := c.Word(f.Top - ChunkLead)
		c.FP = f.Top - ChunkLead + 8*words
	} else if f.unextended != 0 {
		c.SP = f.unextended
	}
}

// Caller returns the next frame after the one that has been entered, if the chunk has more.
func (f ChunkFrame) Caller(c *code.Cursor, interpreted bool, frameBytes, end uint64) (next ChunkFrame, more, ok bool) {
	if !interpreted {
		next.Top = c.SP + frameBytes
		return next, frameBytes > 0 && next.Top < end-ChunkLead, frameBytes > 0 && f.Top < next.Top && next.Top <= end
	}
	locals, hasLocals := onStack(rbp, localsSlot).At(c)
	sender, hasSender := onStack(rbp, senderSPSlot).At(c)
	next = ChunkFrame{c.FP + 16, c.FP + 8*sender}
	ok = hasLocals && hasSender && next.Top > f.Top
	return next, ok && c.FP+8*locals+8 < end, ok
}
