package php

import (
	"bytes"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

const loopName = "execute_ex"

// span is the code of a function.
type span struct{ Address, Size uint64 }

func (s span) has(pc uint64) bool { return pc-s.Address < s.Size }

// executor is the native code that runs PHP's. It has as many words as its namesake in walker.bpf.c.
type executor struct {
	Loop span
	loopShape
	// The loop's callers: zend_execute, zend_call_function and zend_generator_resume.
	RunsScript, RunsFunction, RunsGenerator span
	// The variables zend_flf_handlers and zend_flf_functions; 0 before 8.4.
	FramelessHandlers, FramelessFunctions uint64
}

// loopShape is what the loop's instructions tell.
type loopShape struct {
	Body       uint64 // an address just past its prologue
	FrameBytes uint64 // from SP up to the return address; 0 if that varies
	Framed     uint64 // 1 if it sets the frame pointer
	ColdEntry  uint64 // an address in the part that the compiler has moved away, or 0
}

func executorOf(e capture.Entry) executor {
	spanAt := func(i int) span { return span{e.Word(i), e.Word(i + 1)} }
	return executor{spanAt(0), loopShape{e.Word(2), e.Word(3), e.Word(4), e.Word(5)}, spanAt(6), spanAt(8), spanAt(10), e.Word(12), e.Word(13)}
}

// kindCalledFrom tells what a call of the loop runs, from an address in its caller.
func (e *executor) kindCalledFrom(pc uint64) runKind {
	switch {
	case e.RunsScript.has(pc):
		return scriptRun
	case e.RunsFunction.has(pc):
		return functionRun
	case e.RunsGenerator.has(pc):
		return generatorRun
	}
	return unknownRun
}

// isLoop also knows the cold part in a stripped file. Before ColdEntry, the size of its frame tells it from its neighbours.
func (e *executor) isLoop(native []code.NativeFrame, i int) bool {
	const maxColdBytes = 16 << 10
	switch frame := &native[i]; {
	case e.Loop.has(frame.PC):
		return true
	case frame.Method != code.Unknown:
		return frame.Method == loopName || strings.HasPrefix(frame.Method, loopName+".cold")
	case frame.Function == 0 || e.ColdEntry-frame.Function > maxColdBytes:
		return false
	default:
		return e.ColdEntry <= frame.PC || i+1 < len(native) && native[i+1].SP-frame.SP == e.FrameBytes+8
	}
}

const endbr64 = "\xf3\x0f\x1e\xfa"

// shapeReaders read the loop's code. Its prologue ends at the first branch.
var shapeReaders = [...]func(text []byte, address uint64) loopShape{code.AMD64: shapeOf, code.ARM64: shapeOfARM64}

// shapeOfARM64 looks for no cold part, since compilers make none there.
func shapeOfARM64(text []byte, address uint64) (shape loopShape) {
	m := symbolic.Start()
	for at := 0; at+a64.Size <= len(text) && shape.Body == 0; at += a64.Size {
		if inst := a64.Decode(text[at:]); inst.Op < a64.Jump {
			m.ExecuteARM64(inst)
		} else {
			shape.Body = address + uint64(at) + a64.Size
		}
	}
	if sp, fp := m.Registers[symbolic.SP], m.Registers[symbolic.FP]; fp.Base == symbolic.SP && sp.Base == symbolic.SP {
		shape.FrameBytes, shape.Framed = uint64(fp.Add+8-sp.Add), 1
	}
	return shape
}

// shapeOf is for x86-64. A conditional jump out of the loop can only lead to its cold part.
func shapeOf(text []byte, address uint64) (shape loopShape) {
	aligned := false
	for at := 0; at < len(text) && shape.ColdEntry == 0; {
		if bytes.HasPrefix(text[at:], []byte(endbr64)) { // which x86asm lacks
			at += len(endbr64)
			continue
		}
		inst, _ := x86asm.Decode(text[at:], 64) // after an error it soon finds its step again
		at += max(inst.Len, 1)
		distance, branches := inst.Args[0].(x86asm.Rel)
		bytesTaken, _ := inst.Args[1].(x86asm.Imm)
		switch target := at + int(distance); {
		case branches && shape.Body == 0:
			shape.Body = address + uint64(at)
		case branches && inst.Op != x86asm.JMP && inst.Op != x86asm.CALL && (target < 0 || target >= len(text)):
			shape.ColdEntry = address + uint64(target)
		case shape.Body != 0:
		case inst.Op == x86asm.PUSH:
			shape.FrameBytes += 8
		case inst.Op == x86asm.SUB && inst.Args[0] == x86asm.RSP:
			shape.FrameBytes += uint64(bytesTaken)
		case inst.Op == x86asm.ADD && inst.Args[0] == x86asm.RSP: // -128 has a shorter encoding than 128
			shape.FrameBytes -= uint64(bytesTaken)
		case inst.Op == x86asm.AND && inst.Args[0] == x86asm.RSP:
			aligned = true
		case inst.Op == x86asm.MOV && inst.Args[0] == x86asm.RBP && inst.Args[1] == x86asm.RSP:
			shape.Framed = 1
		}
	}
	if aligned {
		shape.FrameBytes = 0
	}
	return shape
}
