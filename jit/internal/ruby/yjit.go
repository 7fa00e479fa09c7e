package ruby

import (
	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// compiled shows only if Splice finds no call of the loop for it.
var compiled = code.Marked(code.Unknown, "code from Ruby's JIT could not be matched with a Ruby frame")

// Step leaves a frame of YJIT's code, for a sample whose Ruby frames have been captured. Splice then names it.
func (s *source) Step(c *code.Cursor) (code.Step, bool) {
	if !capture.HasTag(c.Walked, runtime.Tag) {
		return code.Step{}, false
	}
	for kind, entry := range capture.Entries(c.Walked) {
		if kind == kindInterpreter {
			return code.Step{Name: compiled, Unwind: code.Stepped}, s.entries.leave(c, interpreterOf(entry))
		}
	}
	return code.Step{}, false
}

// jitEntries finds where Ruby has called YJIT's code. That code has no unwind table, and as a rule no frame pointer. But
// it has one native frame however many methods it runs, and all that it has pushed there is registers.
type jitEntries struct {
	arch   code.Arch
	memory reader
	maps   code.Mappings
	// afterCall tells of addresses in Ruby's code whether they follow a call through a register. The saved registers may
	// hold other addresses there, such as an instruction's handler.
	afterCall map[uint64]bool
}

func newJITEntries(memory reader) *jitEntries {
	return &jitEntries{arch: code.Host, memory: memory, maps: code.MappingList{}, afterCall: map[uint64]bool{}}
}

// leave moves a cursor to the caller, unless the code is not YJIT's.
func (e *jitEntries) leave(c *code.Cursor, in interpreter) bool {
	const maxFrameBytes, alignment = 24 * 8, 16
	if e.arch == code.ARM64 && e.leaveByLinkRegister(c, in) {
		return true
	}
	for slot := c.SP | 8; slot-c.SP <= maxFrameBytes; slot += alignment {
		pc, copied := c.Word(slot)
		if pc = e.arch.CodeAddress(pc); !copied {
			return false
		} else if !in.holds(pc) {
			if m, _ := e.maps.At(pc); m.Path != "" {
				return false // some library has called it
			}
			continue
		}
		if isReturn, known := e.followsCall(pc); !known {
			return false
		} else if isReturn {
			for low := c.SP; low <= c.FP && c.FP < slot; { // --yjit-perf, ZJIT and arm64 keep frame pointers
				low = c.FP + 8
				c.FP, _ = c.Word(c.FP)
			}
			c.PC, c.SP = pc, slot+8
			return true
		}
	}
	return false
}

// leaveByLinkRegister is for the first and last instructions, when the return address is not on the stack.
func (e *jitEntries) leaveByLinkRegister(c *code.Cursor, in interpreter) bool {
	if len(c.Registers) <= int(a64.LR) {
		return false
	}
	lr := e.arch.CodeAddress(c.Registers[a64.LR])
	isSavedAt := func(record uint64) bool {
		saved, _ := c.Word(record + 8)
		return e.arch.CodeAddress(saved) == lr
	}
	if !in.holds(lr) || isSavedAt(c.FP) || isSavedAt(c.SP) {
		return false
	}
	isReturn, _ := e.followsCall(lr)
	if isReturn {
		c.PC = lr
	}
	return isReturn
}

func (e *jitEntries) followsCall(pc uint64) (follows, known bool) {
	const maxAddresses = 1024
	if follows, known = e.afterCall[pc]; known {
		return follows, true
	}
	var call [a64.Size]byte
	if e.memory.Read(remote.Span{Address: pc - a64.Size, Into: call[:]}) != nil {
		return false, false
	}
	if len(e.afterCall) >= maxAddresses {
		clear(e.afterCall)
	}
	if e.arch == code.ARM64 {
		e.afterCall[pc] = a64.Decode(call[:]).Op == a64.CallTo
	} else {
		e.afterCall[pc] = call[2] == 0xff && call[3]&^7 == 0xd0
	}
	return e.afterCall[pc], true
}
