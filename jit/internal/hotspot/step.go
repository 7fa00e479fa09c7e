package hotspot

import (
	"errors"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
)

// step names the frame at a cursor in the code cache, and moves the cursor to its caller if that can be confirmed.
func (j *jvm) step(c *code.Cursor) code.Step {
	j.misses.sampled(c.Time)
	if r := j.returns.at(c.PC, c.Time); r != nil && !c.Exact && len(c.Stack) > 0 {
		if j.returns.leave(r, c) {
			return code.Step{Name: r.name, Unwind: code.Stepped}
		}
		if rule := r.rule(); j.move(&rule, false, nil, c) {
			return code.Step{Name: r.name, Unwind: code.Stepped}
		}
		return code.Step{Name: r.name, Unwind: code.Stuck}
	}
	s, err := j.frameAt(c)
	if err != nil {
		return code.Step{Name: j.unnamed(err, c.Time), Unwind: code.Stuck}
	}
	if !c.Exact && len(c.Stack) == 0 {
		return code.Step{Name: j.callchainName(s, c), Unwind: code.Stuck}
	}
	if s.isReturnBarrier() {
		j.virtual.meet(c.PC, s.entryOffset)
		return code.Step{Name: onHeap, Unwind: code.Stuck}
	}
	step := code.Step{Unwind: code.Stuck}
	if step.Name, err = j.nameOf(s, c); err != nil {
		step.Name = j.unnamed(err, c.Time)
	}
	switch {
	case isContinuationRoot(step.Name):
		step.Unwind = code.Outermost
	case !s.blob.IsMethod && isThawStub(step.Name):
		if j.virtual.leaveThaw(c) {
			step.Unwind = code.Stepped
		}
	case !errors.Is(err, errNoFrame):
		if err == nil && !c.Exact {
			j.returns.add(c.PC, s)
		}
		if j.unwind(s, c) {
			step.Unwind = code.Stepped
		}
	}
	return step
}

// unwind moves the cursor by the first rule that leads to a confirmed caller.
func (j *jvm) unwind(s *site, c *code.Cursor) bool {
	if s.maySaveSP {
		if rule, ok := s.blob.layout().BelowSavedSP(c); ok && j.move(&rule, true, s.blob, c) {
			return true
		}
	}
	for i := range s.rules {
		if j.move(&s.rules[i], len(s.rules) > 1, s.blob, c) {
			return true
		}
	}
	// Frames are aligned to 16 bytes, so an SP that is 8 off means that a temporary has been pushed.
	if c.Exact && s.blob.IsMethod && s.blob.FrameBytes > 0 && c.SP%16 == 8 {
		rule := frames.Fixed(s.blob.FrameBytes+8, frames.JavaCall)
		return j.move(&rule, true, s.blob, c)
	}
	return false
}

// move is follow, and then moves the cursor.
func (j *jvm) move(rule *frames.Rule, doubtful bool, callee *blob, c *code.Cursor) bool {
	pc, sp, fp, ok := j.follow(rule, doubtful, callee, c)
	if ok {
		c.PC, c.SP, c.FP = pc, sp, fp
	}
	return ok
}

// callchainName names an address from the kernel's PERF_SAMPLE_CALLCHAIN, which follows frame pointers that the JVM
// need not keep. The address may be garbage, so it must at least follow a call, and it does not mark its blob live.
func (j *jvm) callchainName(s *site, c *code.Cursor) *code.Name {
	if !s.callsJava && !s.followsCall {
		return j.unknown.noFramePointers
	}
	live := s.blob.validity.live
	name, err := j.nameOf(s, c)
	s.blob.validity.live = live
	if err != nil {
		return j.unnamed(err, c.Time)
	}
	return name
}

func (j *jvm) frameAt(c *code.Cursor) (*site, error) {
	j.keepWithinBudget() // one batch may reach any number of methods
	s, err := j.sites.at(c.PC, c.Exact, c.Time)
	if err != nil || c.Exact || !s.blob.IsMethod || !slices.Contains(s.blob.DeoptHandlers[:], c.PC) {
		return s, err
	}
	// The frame is waiting to be deoptimized: the JVM has replaced its return address with the deopt handler's, and
	// saved the original in the frame.
	if original, ok := c.Word(c.SP + s.blob.OriginalPCOffset); ok && s.blob.Code.Contains(original) {
		return j.sites.at(original, false, c.Time)
	}
	return s, nil
}

func (j *jvm) nameOf(s *site, c *code.Cursor) (*code.Name, error) {
	err := j.blobs.confirm(s.blob, c.Time)
	switch {
	case s.interpreted(): // the interpreter is never freed, so it needs no proof
		return j.methods.interpretedName(c, s.phase)
	case err != nil:
		return nil, err
	case s.name != nil:
	case s.scopes == nil && c.Exact:
		s.name = s.blob.undescribed
	case s.scopes == nil:
		s.name = s.blob.name
	default:
		if s.name, err = j.methods.inlinedName(*s.scopes, s.blob.tier(), c.Time); err != nil {
			return nil, err
		}
		j.sites.bytes -= s.bytes()
		s.scopes, s.ownsName = nil, true
		j.sites.bytes += s.bytes()
	}
	return s.name, nil
}

// follow applies a rule, and reports whether it leads to a confirmed caller. doubtful means that other rules might
// apply. Only a rule for CallToHere needs the callee.
func (j *jvm) follow(rule *frames.Rule, doubtful bool, callee *blob, c *code.Cursor) (pc, sp, fp uint64, ok bool) {
	pc, knownPC := rule.PC.At(c)
	pc = code.Host.CodeAddress(pc)
	fp, knownFP := rule.FP.At(c)
	sp, knownSP := rule.SP.At(c)
	if !knownPC || !knownFP || rule.Caller == frames.AlignedCall && sp%16 != 0 {
		return 0, 0, 0, false
	}
	// Only code that has no return address on the stack can share its SP with its caller.
	knownSP = knownSP && (sp > c.SP || sp == c.SP && c.Exact)
	if !j.vm.InCodeCache(pc) {
		return pc, sp, fp, knownSP && rule.Caller == frames.NativeCall && j.isNativeCode(pc)
	}
	if j.returns.at(pc, c.Time) != nil && rule.Caller != frames.CallToHere && !doubtful {
		return pc, sp, fp, knownSP && sp%16 == 0
	}
	caller, err := j.sites.at(pc, false, c.Time)
	if err != nil || !accepts(rule.Caller, caller, callee) {
		return 0, 0, 0, false
	}
	if caller.blob.IsMethod {
		if !knownSP || caller.callsJava && !caller.blob.IsWrapper && sp%16 != 0 {
			return 0, 0, 0, false
		}
	} else if caller.callsJava && !caller.isReturnBarrier() {
		// The interpreter and the call stub find their frames by FP, so SP need only be in order.
		if fp <= c.SP {
			return 0, 0, 0, false
		}
		if !knownSP || sp > fp {
			sp = c.SP + 8
		}
	} else if !knownSP {
		return 0, 0, 0, false
	}
	// A stale return address, left by an earlier call, can look right. Where several rules might apply, the next frame
	// must fit too.
	if doubtful && !j.returnsToCodeCache(caller, c, sp, fp) {
		return 0, 0, 0, false
	}
	return pc, sp, fp, true
}

func accepts(kind frames.Caller, caller *site, callee *blob) bool {
	switch kind {
	case frames.JavaCall, frames.AlignedCall:
		return caller.callsJava
	case frames.CompiledCall:
		return caller.callsJava && caller.blob.IsMethod
	case frames.CallToHere:
		return callee.Code.Contains(caller.target)
	}
	return caller.callsJava || caller.followsCall
}

// returnsToCodeCache reports whether a Java frame returns into generated code, as all do. One beyond the copied stack
// passes.
func (j *jvm) returnsToCodeCache(caller *site, c *code.Cursor, sp, fp uint64) bool {
	if !caller.blob.IsMethod && !caller.interpreted() {
		return true
	}
	next := code.Cursor{SP: sp, FP: fp, Stack: c.Stack, StackBase: c.StackBase}
	for i := range caller.rules {
		if pc, known := caller.rules[i].PC.At(&next); !known || j.vm.InCodeCache(code.Host.CodeAddress(pc)) {
			return true
		}
	}
	return false
}

func (j *jvm) isNativeCode(pc uint64) bool { return code.IsMapped(j.maps, pc) }
