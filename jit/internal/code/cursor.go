package code

import "encoding/binary"

// Cursor is a position in the stack of one sample.
type Cursor struct {
	Time       Time
	TID        int32 // in our own namespace; 0 if it is not known
	PC, SP, FP uint64
	// Exact means that PC was interrupted, by the sample or by a signal. Otherwise it is a return address, and the call
	// is at PC-1.
	Exact bool
	// Stuck is set only for Claim, when the unwinder has found no way out of the frame. Only Claim.Stepped then counts.
	Stuck bool
	// Registers holds the general registers by DWARF number when Exact is set, and is nil otherwise.
	Registers []uint64
	// Stack is the copied stack, whose first byte was at StackBase. It holds secrets and must not be kept.
	Stack     []byte
	StackBase uint64
	// Walked is what the process's walker wrote at the sample, if it has one. It must not be kept.
	Walked []byte
	// Carry is for a source to pass a word from one frame to the next. For Step it is 0 on entry from native code; for
	// Claim, see Claimer.
	Carry uint64
}

// Word reads eight bytes of the copied stack.
func (c *Cursor) Word(addr uint64) (uint64, bool) {
	offset := addr - c.StackBase
	if addr < c.StackBase || offset > uint64(len(c.Stack)) || uint64(len(c.Stack))-offset < 8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(c.Stack[offset:]), true
}

// Unwind says how to reach a frame's caller.
type Unwind uint8

// The ways to unwind.
const (
	ByFramePointer Unwind = iota // the cursor is unchanged; follow the frame pointer
	ByTable                      // the cursor is unchanged; use Step.Table
	Stepped                      // the source has set the cursor's PC, SP and FP to the caller's
	Stuck                        // the caller cannot be known, so the stack is cut here
	Outermost                    // the frame has no caller
)

// UnwindTable is an .eh_frame that a runtime gave for a region. It is immutable.
type UnwindTable struct {
	EHFrame []byte
	Address uint64 // where its relative pointers take it to be
}

// Step is one frame of generated code.
type Step struct {
	Name *Name
	// Provisional means that a record still in the runtime's buffer could change the name.
	Provisional bool
	Unwind      Unwind
	Table       *UnwindTable
}
