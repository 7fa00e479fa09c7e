package frames

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// ChunkLead is how many bytes before the top of a frame hold its PC and FP.
const ChunkLead = 16

// ReturnBarrier knows the stub to which a virtual thread's outermost frame on the stack returns. That starts by loading SP
// from the JavaThread, which gives away the offset of _cont_entry. For any other address it returns 0.
func ReturnBarrier(c Code, pc uint64) (entryOffset uint32) {
	if c.Arch == code.ARM64 {
		return returnBarrierARM64(c, pc)
	}
	return returnBarrierX86(c, pc)
}

// ChunkFrame is a frame in a stack chunk. Those are laid out as on the stack, except that an interpreter frame's pointers
// into the stack are counted in words from where they, or its FP, are (stackChunkFrameStream_*.inline.hpp).
type ChunkFrame struct {
	ABI
	Top uint64
	// unextended is Top before an interpreted callee made room for its locals; 0 if there is no such callee.
	unextended uint64
}

// PC returns the frame's return address, given a cursor that has the chunk as its stack.
func (f ChunkFrame) PC(c *code.Cursor) (uint64, bool) {
	pc, copied := c.Word(f.Top - 8)
	return f.Arch.CodeAddress(pc), copied
}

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
		next = ChunkFrame{ABI: f.ABI, Top: c.SP + frameBytes}
		return next, frameBytes > 0 && next.Top < end-ChunkLead, frameBytes > 0 && f.Top < next.Top && next.Top <= end
	}
	locals, hasLocals := symbolic.OnStack(symbolic.FP, f.localsSlot()).At(c)
	sender, hasSender := symbolic.OnStack(symbolic.FP, senderSPSlot).At(c)
	next = ChunkFrame{f.ABI, c.FP + 16, c.FP + 8*sender}
	ok = hasLocals && hasSender && next.Top > f.Top
	return next, ok && c.FP+8*locals+8 < end, ok
}
