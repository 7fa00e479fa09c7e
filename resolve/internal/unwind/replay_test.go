package unwind

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

func TestFramesWithTables(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("main")
		m.callFramed("framed")
		m.call("clobbers")
		m.callLeaf("leaf")
		m.expect(m.sample(all), "leaf clobbers framed main _start")
		m.expect(m.sample(6), "leaf clobbers framed ...")
		m.expect(m.sample(0), map[bool]string{true: "leaf clobbers ...", false: "leaf ..."}[m.arch == arch.ARM64])
	})
}

func TestAZeroFramePointerIsNoRoot(t *testing.T) {
	onEachArch(t, func(m *machine) {
		entry := m.enter("entry", steps.Native(m.arch, nil, 0, symtab.Symbol{}))
		m.callBare("outer")
		m.callBare("inner")
		m.expect(m.sample(all), "inner outer entry ...")
		entry.shape.Root = true
		m.expect(m.sample(all), "inner outer entry")
		m.expect(m.sample(1), "inner outer entry")
	})
}

func TestAStepWithNoTableNeedsACallThatProvesIt(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callFramed("main")
		caller := m.callFramed("caller")
		m.push(m.returnAddress())
		f := m.enter("bare", steps.Native(m.arch, nil, 0, symtab.Symbol{}))
		frameless := []*cfi.Rule{cfi.FixedRule(m.arch, 0, false)}
		const whole, cut = "bare caller main _start", "bare ..."
		for _, c := range []struct {
			shape steps.Shape
			call  steps.Callee
			want  string
		}{
			{steps.Shape{Rules: frameless}, callee{open: true}, whole},
			{steps.Shape{Rules: frameless}, callee{imports: "other"}, cut},
			{steps.Shape{Rules: frameless}, nil, cut},
			{steps.Shape{Guesses: frameless}, callee{open: true}, cut},
			{steps.Shape{Guesses: frameless}, callee{open: true, imports: "bare"}, whole},
			{steps.Shape{}, callee{open: true, imports: "bare"}, cut}, // the frame pointer would skip the caller
		} {
			f.shape, caller.shape.Callee = &c.shape, c.call
			m.expect(m.sample(all), c.want)
		}
		f.shape = nil
		m.expect(m.sample(all), "blocked")
	})
}

func TestAWrongTableGivesWayToTheInstructions(t *testing.T) {
	for _, pushed := range []uint64{0, garbage} {
		onEachArch(t, func(m *machine) {
			m.start()
			m.call("main")
			m.push(m.returnAddress(), pushed)
			f := m.enterWithTable("by_hand", "zR", m.returnColumn(), cfaDefCFA, m.arch.SP, byte(m.arch.WordSize), cfaOffset|m.returnColumn(), 1)
			f.shape.Rules = []*cfi.Rule{cfi.FixedRule(m.arch, m.arch.WordSize, false)}
			m.expect(m.sample(all), "by_hand main _start")
		})
	}
}

func TestRightTablesNeedNoInstructions(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("main")
		m.callFramed("framed")
		m.call("work")
		for _, f := range m.functions {
			f.shape = nil // which would block the walk
		}
		m.expect(m.sample(all), "work framed main _start")
		m.expect(m.sample(6), "work framed ...")
	})
}

func TestAHandlerOnAStackOfItsOwn(t *testing.T) {
	for want, keepsFP := range map[string]bool{
		"handler __restore_rt interrupted main _start":       true,
		"handler __restore_rt interrupted [other stack] ...": false,
	} {
		onEachArch(t, func(m *machine) {
			m.start()
			m.callFramed("main")
			m.callWithTable("interrupted", keepsFP, 3)
			sp := m.regs[m.arch.SP]
			m.regs[m.arch.SP] -= 1 << 20
			m.signal()
			m.memory[m.regs[m.arch.SP]] = sp
			m.callFramed("handler")
			m.expect(m.sample(16), want)
		})
	}
}

func TestAnInterruptedKernelFrameIsExact(t *testing.T) {
	onEachArch(t, func(m *machine) {
		s := &Sample{InKernel: true, KernelChain: []uint64{10, 20, interruptEntry + 1, 30, 40}, Depth: 10}
		m.expect(s, "k10 k19 asm_sysvec_apic_timer_interrupt k30 k39")
	})
}

func TestSignalFrames(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callFramed("main")
		m.callLeaf("interrupted")
		m.signal()
		m.call("handler")
		m.signal()
		m.callFramed("nested")
		m.expect(m.sample(all), "nested __restore_rt handler __restore_rt interrupted main _start")
	})
}

func TestKernelFramesComeFirst(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("read")
		s := m.sample(all)
		s.InKernel, s.IP, s.KernelChain = true, 10, []uint64{10, 20, 30}
		m.expect(s, "k10 k19 k29 read _start")
		m.expect(&Sample{InKernel: true, IP: 10}, "k10")
		m.kernelUnread = true
		m.expect(s, "blocked")
		s.InGuest = true
		m.expect(s, "[guest] read _start")
	})
}

func TestTheKernelsChainAlone(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callFramed("main")
		m.callFramed("work")
		s := m.sample(0)
		s.Registers = nil
		m.expect(s, "work main _start")
		s.UserChain = append(s.UserChain[:2], garbage)
		m.expect(s, "work main")
		s.UserChain = s.UserChain[:1]
		m.expect(s, "work ...")
		m.expect(&Sample{IP: s.IP}, "work")
	})
}

func TestLeavingTheCopiedBytes(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.enter("runtime.goexit", m.goSteps("runtime.goexit", gotab.Func{Top: true}))
		m.callFramed("a")
		m.callFramed("b")
		m.callFramed("c")
		for words := range 16 {
			m.expect(m.sample(words), "c b a runtime.goexit")
		}
		if m.arch.HasLink() {
			return
		}
		// At a uprobe on a function's entry, x86's kernel adds the return address to its chain.
		m.push(m.nextStart())
		m.enter("probed", steps.ByRule(cfi.FixedRule(m.arch, 0, false)))
		for words := 1; words < 16; words++ {
			s := m.sample(words)
			s.UserChain = slices.Insert(s.UserChain, 1, s.IP)
			m.expect(s, "probed c b a runtime.goexit")
		}
	})
}

func TestTheChainIsNotFollowedPastAFunctionWithNoFramePointer(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callFramed("a")
		m.callFramed("skipped")
		m.push(m.returnAddress()) // and the frame pointer stays as it is
		m.enter("frameless", steps.ByRule(cfi.FixedRule(m.arch, 0, false)))
		m.callFramed("b")
		m.expect(m.sample(all), "b frameless skipped a _start")
		m.expect(m.sample(1), "b frameless ...")
	})
}

func TestDepthLimit(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("main")
		s := m.sample(all)
		s.InKernel, s.KernelChain = true, []uint64{1, 3}
		for depth, want := range []string{"k1 ...", "k1 ...", "k1 k2 ...", "k1 k2 main ...", "k1 k2 main _start"} {
			s.Depth = depth
			m.expect(s, want)
		}
	})
}

func TestAddressesThatCannotBeNamed(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("main").kind = Unmapped
		m.expect(m.sample(all), "[unmapped] ...")
		m.call("work")
		s := m.sample(all)
		m.expect(s, "work ...")
		s.Untracked = true
		m.expect(s, "[untracked] ...")
	})
}

func TestGoFunctionsThatASignalInjectsReturnToAnExactPC(t *testing.T) {
	for name, caller := range map[string]string{
		"runtime.asyncPreempt":  "main.loop main.main runtime.goexit",
		"runtime.sigpanic":      "main.loop main.main runtime.goexit",
		"runtime.debugCallV2":   "main.loop main.main runtime.goexit",
		"runtime.asyncPreempt2": "main.main main.main runtime.goexit", // an ordinary return address is looked up a byte early
	} {
		onEachArch(t, func(m *machine) {
			m.enter("runtime.goexit", m.goSteps("runtime.goexit", gotab.Func{Top: true}))
			m.callGo("main.main")
			m.callGo("main.loop")
			if a := m.arch; !a.HasLink() {
				m.push(m.regs[a.PC])
			} else if m.regs[a.LR] = m.regs[a.PC]; name != "runtime.asyncPreempt2" {
				m.regs[a.SP] -= 16 // for the link register
			}
			m.enter(name, m.goSteps(name, gotab.Func{}))
			m.expect(m.sample(all), name+" "+caller)
		})
	}
}

func TestGoSwitchesStacks(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.regs[m.arch.SP] -= 1 << 20 // the goroutine's stack is below the thread's
		m.enter("runtime.goexit", m.goSteps("runtime.goexit", gotab.Func{Top: true}))
		m.callGo("main.main")
		if m.arch.HasLink() {
			m.pushGoFrame()
		} else {
			m.pushFrame(true, 0)
		}
		f := m.enter("runtime.systemstack", m.goSteps("runtime.systemstack", gotab.Func{SwitchesStack: true}))
		f.shape.Rules = []*cfi.Rule{cfi.FramePointerRule(m.arch)}
		m.regs[m.arch.SP] = stackTop
		m.callGo("runtime.gcDrain")
		m.expect(m.sample(all), "runtime.gcDrain runtime.systemstack main.main runtime.goexit")
	})
}

func TestParkedThreads(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.call("main")
		framed := m.callFramed("waits")
		parked := &Parked{Kernel: []string{"schedule", "futex"}, PC: m.regs[m.arch.PC], SP: m.regs[m.arch.SP]}
		s := &Sample{Parked: parked, Stack: m.sample(all).Stack, Depth: 10}
		m.expect(s, "schedule futex waits "+map[bool]string{true: "[no link] "}[m.arch.HasLink()]+"...") // /proc gives no frame pointer
		framed.shape = &steps.Shape{Depth: 3 * m.arch.WordSize, HasDepth: true}
		m.expect(s, "schedule futex waits main _start")
		framed.shape = nil
		m.expect(s, "blocked")
		parked.PC = 0
		m.expect(s, "schedule futex [unread] ...")
	})
}

func TestGeneratedFrames(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callGenerated("a", true)
		m.call("native")
		m.callGenerated("b", false)
		m.callGenerated("c", false)
		m.expect(m.sample(all), "c b native a _start")
		if want := []uint64{0, 1, 0}; !slices.Equal(m.carries, want) || m.cursor.Stack != nil {
			m.Errorf("the runtime was given the carries %v, want %v, and keeps %d bytes", m.carries, want, len(m.cursor.Stack))
		}
		m.expect(m.sample(7), "c b ...")
	})
}

func TestARuntimeIsNotAskedForEachFrameOfARecursion(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callGenerated("a", true)
		sps := m.recurse(5)
		m.callGenerated("b", true)
		if m.expect(m.sample(all), "b a a a a a a _start"); len(m.carries) != 3 {
			m.Errorf("it was asked %d times, want once for b and for the ends of the recursion", len(m.carries))
		}
		m.expect(m.sample(20), "b a a a a a a _start") // the rest is from the kernel's chain
		s := m.sample(all)
		s.Depth = 4
		m.expect(s, "b a a a ...")
		s.Depth, s.Walked = 100, binary.LittleEndian.AppendUint64(nil, sps[2])
		m.expect(s, "b a a a script a a _start")
	})
}

func TestAnInterpretersFramesAreOfferedUnlessItOnlySplices(t *testing.T) {
	m := newMachine(t, arch.AMD64)
	m.start()
	m.callBare("loop")
	loop := m.functions[1]
	sps := m.recurse(5)
	m.call("native")
	m.claim(loop, "f")
	m.expect(m.sample(all), "native f f f f f f _start")

	loop.claim, m.carries, m.splicesUnwalked = nil, nil, true
	s := m.sample(all)
	s.Walked = binary.LittleEndian.AppendUint64(nil, sps[2])
	if m.expect(s, "native loop loop loop script loop loop _start"); len(m.carries) != 2 {
		t.Errorf("it was offered %d frames, want the two ends of the run", len(m.carries))
	}
}

func TestGeneratedFramesWithNoRuntime(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.callGenerated("a", true)
		locals := m.regs[m.arch.SP]
		m.call("native")
		m.runtimeState = RuntimeOff
		m.expect(m.sample(all), "native [off] ...") // any of its locals could be its return address
		for i := range uint64(4) {
			m.memory[locals+i*m.arch.WordSize] = garbage
		}
		for state, want := range map[RuntimeState]string{
			RuntimeNotYet: "blocked", RuntimeLate: "native [late] ...",
			RuntimeOff: "native [off] _start", RuntimeTooLarge: "native [large] _start",
		} {
			m.runtimeState = state
			m.expect(m.sample(all), want)
		}
	})
}

func TestClaimedFrames(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.claim(m.callFramed("run"), "<module>").KeepNative = true
		m.claim(m.callFramed("eval"), "total", "checkout")
		m.claim(m.callFramed("glue"))
		m.callFramed("sorted")
		m.callFramed("declined").kind = Claimable
		m.claim(m.callFramed("eval"), "key")
		const claimed = "key declined sorted total checkout <module> run _start"
		m.expect(m.sample(all), claimed)
		if want := []uint64{0, 1, 2, 3, 4}; !slices.Equal(m.carries, want) {
			m.Errorf("the runtime was given the carries %v, want %v", m.carries, want)
		}
		m.expect(m.sample(0), claimed)
		s := m.sample(0)
		s.Registers = nil
		m.expect(s, claimed)
		s.Depth = 4
		m.expect(s, "key declined sorted total ...")

		m.runtimeState = RuntimeNotYet
		m.expect(m.sample(all), "blocked")
		for _, m.runtimeState = range []RuntimeState{RuntimeLate, RuntimeOff, RuntimeTooLarge} {
			m.expect(m.sample(all), "eval declined sorted glue eval run _start")
		}
	})
}

func TestARuntimeStepsOverCodeInAFileWithNoRules(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.pushFrame(false, 1)
		f := m.enter("[unknown]", steps.Steps{})
		m.claim(f, "Cart.Total")
		f.frameBytes = 3 * m.arch.WordSize
		m.expect(m.sample(all), "Cart.Total _start")
	})
}

func TestASamplesFirstFrameIsNeverDropped(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.claim(m.call("glue"))
		m.expect(m.sample(all), "glue _start")
	})
}

func TestACircleOfDroppedFramesEnds(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		m.signal()
		m.claim(m.functions[1])
		sp := m.regs[m.arch.SP]
		m.memory[sp], m.memory[sp+m.arch.WordSize] = sp, m.regs[m.arch.PC] // it says that it interrupted itself
		m.expect(m.sample(all), "__restore_rt ...")
	})
}

func TestABlockedWalkResumes(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		outer := m.call("outer")
		m.callGenerated("jit", false)
		inner := m.call("inner")
		m.callLeaf("leaf")
		outer.kind, inner.kind = NotLoaded, NotLoaded
		w := m.walker(m.sample(all))
		if w.Walk() || w.Resume() || m.text(w.Stack) != "leaf" {
			m.Fatalf("with two files unread: %s", m.text(w.Stack))
		}
		if inner.kind = Native; w.Resume() {
			m.Fatalf("with one file unread: %s", m.text(w.Stack))
		}
		if outer.kind = Native; !w.Resume() || m.text(w.Stack) != "leaf inner jit outer _start" || len(m.carries) != 1 {
			m.Errorf("%s, with the runtime asked %d times", m.text(w.Stack), len(m.carries))
		}
	})
}

func TestAnInterpretersFramesArePutIn(t *testing.T) {
	onEachArch(t, func(m *machine) {
		m.start()
		for range 5 {
			m.call("plumbing")
		}
		m.call("loop")
		loopSP := m.regs[m.arch.SP]
		m.call("extension")
		sample := m.sample(all)
		sample.Walked = binary.LittleEndian.AppendUint64(nil, loopSP)
		m.expect(sample, "extension script _start")
		sample.Depth = 3
		m.expect(sample, "extension script _start")
		sample.Depth = 2
		m.expect(sample, "extension script ...")
		m.runtimeState = RuntimeOff
		m.expect(sample, "extension loop ...")
	})
}
