package frame

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// LuaJIT's interpreter jumps into a trace, so the trace runs in the frame that C code made when it called the
// interpreter. See CFRAME_SIZE_JIT in lj_frame.h.
const (
	luaFrameBytes = 72 + 16 // under the return address: the interpreter's, and two more saved registers
	maxTraceBytes = 256 << 10
)

// StepLuaTrace moves the cursor from one of LuaJIT's traces to the C function that called the interpreter.
func (r *Reader) StepLuaTrace(c *code.Cursor, trace Function, maps code.Mappings) code.Unwind {
	if r.arch == code.ARM64 { // where that frame has a frame pointer, which traces leave alone
		return code.ByFramePointer
	}
	if trace == (Function{}) { // such as an exit stub
		return code.Stuck
	}
	at := position{pc: c.PC, function: trace}
	known, ok := r.layouts[at]
	if size := trace.End - trace.Start; !ok && size <= maxTraceBytes {
		text := make([]byte, size)
		if r.memory.Read(remote.Span{Address: trace.Start, Into: text}) != nil {
			return code.Stuck
		}
		if spilled, ok := traceSpill(text, c.PC-trace.Start); ok {
			known.layout = layout{known: true, above: spilled + luaFrameBytes, savedFP: true}
		}
		r.remember(at, known)
	}
	if caller, _ := c.Word(c.SP + known.above); !known.known || !isCode(caller, maps) {
		return code.Stuck
	}
	return known.step(c)
}
