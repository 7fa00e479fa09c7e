package php

import (
	"encoding/binary"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

const stackAt, stackWords = 0x10000, 64

func slot(i uint64) uint64 { return stackAt + 8*i }

func cursorOf(pc, fp uint64, held map[int]uint64) *code.Cursor {
	c := &code.Cursor{PC: pc, SP: stackAt, FP: fp, StackBase: stackAt, Stack: make([]byte, 8*stackWords)}
	for i, word := range held {
		binary.LittleEndian.PutUint64(c.Stack[8*i:], word)
	}
	return c
}

func TestCompiledCodeStepsToTheLoop(t *testing.T) {
	for _, c := range []struct {
		what               string
		framed, fp, wantSP uint64 // 0 for stuck
		returnSlot         int
		returnTo           uint64
	}{
		{"in the loop's frame", 0, 0, slot(0), 5, scriptAt + 1},
		{"in a stub", 0, 0, slot(1), 6, functionAt + 1},
		{"under a frame pointer", 1, slot(7), slot(3), 8, generatorAt + 1},
		{"with no caller of the loop above", 0, 0, 0, 5, pcreAt},
		{"with another frame pointer", 1, slot(9), 0, 8, scriptAt + 1},
	} {
		cursor := cursorOf(jitAt, c.fp, map[int]uint64{c.returnSlot: c.returnTo})
		if _, named := madeUpSource().Step(cursor); named {
			t.Errorf("%s: with no walk, a perf map should get the frame", c.what)
		}
		cursor.Walked = madeUpExecutor(c.framed)
		step, _ := madeUpSource().Step(cursor)
		if stuck := step.Unwind == code.Stuck; stuck != (c.wantSP == 0) || !stuck && (cursor.SP != c.wantSP || cursor.PC != loopAt+0x20) {
			t.Errorf("%s: got %v, with SP %#x and PC %#x", c.what, step.Unwind, cursor.SP, cursor.PC)
		}
	}
}

func TestStepOverARegex(t *testing.T) {
	const savedFP, otherFP, text = 0xaaaa, 0xbbbb, 0x90000
	for _, c := range []struct {
		what                    string
		rbp, rbx, matchPosition uint64
		wantFP                  uint64 // 0 for no step
	}{
		{"in its body", slot(20), 0, text + 3, savedFP},
		{"in its prologue", otherFP, slot(20), text, otherFP},
		{"with no arguments", slot(20), 0, text + 10, 0},
	} {
		// The true return address is in slot 15, and a stale one in 17.
		cursor := cursorOf(regexAt, c.rbp, map[int]uint64{
			10: savedFP, 15: pcreAt + 1, 17: pcreAt + 2, 20: 0x80000, 21: c.matchPosition, 22: text, 23: text + 9,
		})
		cursor.Registers = []uint64{3: c.rbx, 15: 0}
		_, stepped := madeUpSource().Step(cursor)
		if stepped != (c.wantFP != 0) || stepped && (cursor.PC != pcreAt+1 || cursor.SP != slot(16) || cursor.FP != c.wantFP) {
			t.Errorf("%s: got %v, with PC %#x, SP %#x and FP %#x", c.what, stepped, cursor.PC, cursor.SP, cursor.FP)
		}
	}
}

func FuzzStep(f *testing.F) {
	f.Add(cursorOf(0, 0, map[int]uint64{5: scriptAt + 1}).Stack, slot(4), true)
	f.Add(cursorOf(0, 0, map[int]uint64{5: pcreAt, 8: 1, 9: 1, 10: 1, 11: 1}).Stack, slot(8), false)
	f.Fuzz(func(t *testing.T, stack []byte, fp uint64, framed bool) {
		for _, pc := range []uint64{jitAt, regexAt} {
			c := &code.Cursor{PC: pc, SP: stackAt, FP: fp, StackBase: stackAt, Stack: stack}
			c.Walked = madeUpExecutor(map[bool]uint64{true: 1}[framed])
			if step, _ := madeUpSource().Step(c); step.Unwind == code.Stepped && (c.SP < stackAt || c.SP > stackAt+uint64(len(stack))) {
				t.Errorf("it stepped out of the stack, to %#x", c.SP)
			}
		}
	})
}
