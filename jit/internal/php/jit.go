package php

import (
	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

// compiledCode shows only if it cannot be unwound. Otherwise Splice puts its function's name in its place.
var compiledCode = code.Marked(code.Unknown, "the code of PHP's JIT could not be unwound here")

// isJITBuffer knows the buffer by its offset: it is the end of opcache's shared memory. Private memory, such as PCRE
// compiles into, has the offset 0 in /proc, and its own address in perf's records.
func isJITBuffer(m code.Mapping) bool {
	const leastShared, mostShared = 8 << 20, 1 << 40
	return m.Path == "" && leastShared <= m.Offset && m.Offset < mostShared && m.Offset != m.Start
}

// stepCompiled steps to the loop, whose unwind table then applies: the loop jumps to compiled code, which runs in the
// loop's native frame.
func stepCompiled(c *code.Cursor) code.Step {
	for kind, entry := range capture.Entries(c.Walked) {
		if kind != kindExecutor {
			continue
		}
		e := executorOf(entry)
		if sp, found := e.loopSP(c); found {
			c.PC, c.SP = e.Body, sp
			return code.Step{Name: compiledCode, Unwind: code.Stepped}
		}
		break
	}
	return code.Step{Name: compiledCode, Unwind: code.Stuck}
}

// loopSP finds the loop's stack pointer, and proves it by the return address above. Only the JIT's stubs move it: one
// that is called takes 8 or 16 bytes, and that which leaves a trace takes 8, and then room for all registers.
func (e *executor) loopSP(c *code.Cursor) (sp uint64, found bool) {
	returnsFrom := func(slot uint64) bool {
		pc, copied := c.Word(slot)
		return copied && e.kindCalledFrom(code.Host.CodeAddress(pc)-1) != unknownRun
	}
	if e.Framed != 0 { // compiled code leaves the frame pointer alone
		const maxStubBytes = 640 // arm64's 64 registers, and a few more words
		if e.FrameBytes == 0 {
			return c.SP, returnsFrom(c.FP + 8)
		}
		sp = c.FP + 8 - e.FrameBytes
		return sp, sp-c.SP <= maxStubBytes && returnsFrom(c.FP+8)
	}
	if code.Host != code.AMD64 { // where the return address may be anywhere in the frame
		return 0, false
	}
	for _, stubBytes := range [...]uint64{0, 8, 16, 256} {
		if sp = c.SP + stubBytes; returnsFrom(sp + e.FrameBytes) {
			return sp, true
		}
	}
	return 0, false
}
