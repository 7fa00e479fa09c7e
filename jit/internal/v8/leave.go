package v8

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	codeframe "github.com/proffs/proffs/jit/internal/frame"
)

// Step implements code.Source, only for the start of x86-64's baseline code. That calls a builtin to make its frame, so what
// follows looks like code that has one. Splice names it.
func (s *source) Step(c *code.Cursor) (code.Step, bool) {
	const prologueBytes = 24
	if s.heap == nil || code.Host != code.AMD64 {
		return code.Step{}, false
	}
	s.read(c.TID, nil)
	if known := s.knownCode(c.PC); known == nil || known.kind != baselineCode || c.PC-known.start > prologueBytes {
		return code.Step{}, false
	}
	caller, _ := c.Word(c.SP)
	if now := s.codeNow(c.PC); now == nil || now.kind != baselineCode || c.PC-now.start > prologueBytes || !s.isReturn(caller, false) {
		return code.Step{}, false
	}
	c.PC, c.SP = caller, c.SP+8
	return code.Step{Name: unproved, Unwind: code.Stepped}, true
}

// Claim implements code.Claimer, only for frames that the unwinder cannot leave. V8 puts arguments under the return
// address, so its builtins and epilogues hold that in a register while they push or drop any number of them.
func (s *source) Claim(c *code.Cursor) (code.Claim, bool) {
	if !c.Stuck || s.heap == nil || !s.heap.spend(leaveCost) {
		return code.Claim{}, false
	}
	s.heap.forget()
	stepped := leavers[code.Host](c, s.instructionAt, s.isReturn) || s.leaveFrame(c)
	return code.Claim{Stepped: stepped}, stepped
}

// leavers move a cursor to the caller that the code from there on shows.
var leavers = [...]func(c *code.Cursor, textAt func(uint64) ([16]byte, bool), isReturn returnCheck) bool{code.AMD64: leave, code.ARM64: leaveARM64}

// leaveARM64 takes a computed jump for a tail call, as a bytecode handler's is.
func leaveARM64(c *code.Cursor, textAt func(uint64) ([16]byte, bool), isReturn returnCheck) bool {
	exits := codeframe.ExitsAt(func(pc uint64) []byte {
		if text, ok := textAt(pc); ok {
			return text[:]
		}
		return nil
	}, c.PC, c.Exact)
	return slices.ContainsFunc([]codeframe.Exit{exits.Return, exits.Jump}, func(exit codeframe.Exit) bool {
		pc, knownPC := exit.PC.At(c)
		fp, knownFP := exit.FP.At(c)
		return knownPC && knownFP && returnTo(c, code.ARM64.CodeAddress(pc), fp, isReturn)
	})
}

// returnTo moves a cursor to a caller, if that can be one.
func returnTo(c *code.Cursor, pc, fp uint64, isReturn returnCheck) bool {
	overFP, _ := c.Word(c.FP + 8)
	if fp < max(c.SP, c.FP) || !isReturn(pc, fp != c.FP && pc == code.Host.CodeAddress(overFP)) {
		return false
	}
	// The caller is left by its frame pointer, so its stack pointer need only be under its slots.
	if fp != c.FP {
		c.SP = max(c.SP, c.FP+16)
	}
	c.PC, c.FP = pc, fp
	return true
}

// returnCheck reports whether an address can be returned to. Unless it is linked, that is, lies over a saved frame
// pointer, it must follow a call.
type returnCheck func(pc uint64, linked bool) bool

func (s *source) isReturn(pc uint64, linked bool) bool {
	if _, mapped := s.mappingBefore(pc); !mapped || linked {
		return mapped
	}
	const longestCall = 8
	text, ok := s.instructionAt(pc - longestCall)
	if !ok {
		return s.Memory.Gone()
	}
	if code.Host == code.ARM64 {
		return a64.Decode(text[longestCall-a64.Size:]).IsCall()
	}
	for start := 0; start < longestCall; start++ {
		if inst, err := x86asm.Decode(text[start:], 64); err == nil && inst.Op == x86asm.CALL && start+inst.Len == longestCall {
			return true
		}
	}
	return false
}

func (s *source) mappingBefore(pc uint64) (code.Mapping, bool) {
	if s.maps == nil {
		return code.Mapping{}, false
	}
	return s.maps.At(pc - 1)
}

func (s *source) isGenerated(pc uint64) bool {
	m, mapped := s.mappingBefore(pc + 1)
	return mapped && m.Path == ""
}

// hasFrameType reports whether a frame has the mark that V8 gives those that are not JavaScript's.
func hasFrameType(c *code.Cursor) bool {
	const maxMark = 64 << 1
	mark, _ := c.Word(c.FP - slotContext)
	return c.FP >= c.SP+slotContext && 0 < mark && mark < maxMark && mark%2 == 0
}

// leaveFrame follows the frame pointer. It is for generated code that is far from any prologue or epilogue, and for a
// builtin that has made a call, which it does only with a frame. If a JavaScript frame is not the code's after all, Splice
// finds that its function is another, and marks it.
func (s *source) leaveFrame(c *code.Cursor) bool {
	var f frame
	f.readSlots(c, c.SP, c.FP)
	_, readable := s.instructionAt(c.PC)
	fp, _ := c.Word(c.FP)
	pc, _ := c.Word(c.FP + 8)
	pc = code.Host.CodeAddress(pc)
	generated := s.isGenerated(c.PC) && (f.mayBeJavaScript() || readable && c.FP >= c.SP)
	in, mapped := s.mappingBefore(c.PC)
	builtin := !c.Exact && mapped && in.Path == s.node.Path && (f.mayBeJavaScript() || hasFrameType(c))
	if _, returns := s.mappingBefore(pc); !generated && !builtin || !returns {
		return false
	}
	c.PC, c.SP, c.FP = pc, c.FP+16, fp
	return true
}

// instructionAt returns bytes that start with a whole instruction. The builtins' are kept, as they never change and may be
// needed after the process has gone.
func (s *source) instructionAt(pc uint64) (text [16]byte, ok bool) {
	if text, ok = s.builtins[pc]; ok {
		return text, true
	}
	for i := range text {
		word, ok := s.heap.word(pc + uint64(i))
		if text[i] = byte(word); !ok {
			return text, false
		}
	}
	if !s.isGenerated(pc) {
		if s.builtins == nil || len(s.builtins) >= maxBuiltinInstructions {
			s.builtins = map[uint64][16]byte{}
		}
		s.builtins[pc] = text
	}
	return text, true
}

const (
	maxBuiltinInstructions = 1 << 14
	leaveCost              = 8 * callBytes
)
