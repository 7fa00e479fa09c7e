package singlestep

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"
)

// An oracle steps the threads of one tracee, and judges a stack at each instruction.
type oracle struct {
	*unwinder
	program *program
	random  *rand.Rand
	threads map[int]*thread
	kinds   map[uint64]instructionKind
	callers []uint64
	only    uint64 // the one stack on which to judge, or 0

	steps int
	tally
	falseAt map[uint64]string // by the innermost site
	cutAt   map[uint64]int    // by the outermost site that was found
}

func newOracle(p *tracee, program *program, random *rand.Rand) *oracle {
	return &oracle{
		unwinder: newUnwinder(p), program: program, random: random,
		threads: map[int]*thread{}, kinds: map[uint64]instructionKind{}, falseAt: map[uint64]string{}, cutAt: map[uint64]int{},
	}
}

type tally struct{ instructions, whole, wrong, signals int }

type thread struct {
	shadow    shadow
	last      registers
	delivered bool // it was resumed with a signal
	away      bool // it has left the one stack that is judged, and not yet jumped back
	doubts    []doubt
}

// A doubt is a stack that differs from the shadow. It is right all the same if the thread is in the middle of a jump
// to another context, and the stack is the one that it arrives in.
type doubt struct {
	site      uint64
	callers   []uint64
	truncated bool
	want      *caller
}

type instructionKind uint8

const (
	plain instructionKind = iota
	call
	transfer // a return or an indirect jump
	systemCall
)

func (o *oracle) kindAt(pc uint64) instructionKind {
	kind, known := o.kinds[pc]
	if known {
		return kind
	}
	code := o.read(pc, make([]byte, 16))
	if len(code) > 0 && code[0] != 0xc4 && code[0] != 0xc5 && code[0] != 0x62 { // VEX and EVEX, which x86asm misreads
		inst, _ := x86asm.Decode(code, int(8*o.word))
		distance, direct := inst.Args[0].(x86asm.Rel)
		switch {
		case inst.Op == x86asm.CALL && (!direct || distance != 0 || o.word == 8): // 32-bit code reads the PC with a call to a pop
			kind = call
		case inst.Op == x86asm.RET, inst.Op == x86asm.JMP && !direct:
			kind = transfer
		case inst.Op == x86asm.SYSCALL, inst.Op == x86asm.SYSENTER, inst.Op == x86asm.INT:
			kind = systemCall
		}
	}
	o.kinds[pc] = kind
	return kind
}

// run steps that many instructions, or until the program ends.
func (o *oracle) run(instructions int) {
	first := &thread{shadow: shadow{}, last: o.registers(o.pid)}
	o.threads[o.pid] = first
	if o.program.start != "" {
		o.adoptCallers(first, o.wordAt(first.last.sp))
	}
	if o.program.oneStack {
		o.only = o.stackOf(first.last.sp)
	} else {
		o.ptrace(unix.PTRACE_SETOPTIONS, o.pid, 0, unix.PTRACE_O_EXITKILL|unix.PTRACE_O_TRACECLONE)
	}
	o.step(o.pid, first, 0)
	for o.steps < instructions {
		tid, status := o.wait()
		t := o.threads[tid]
		switch {
		case !status.Stopped() && tid == o.pid:
			if o.program.start != "" || status.ExitStatus() != 0 {
				o.Fatalf("the program ended with status %#x", status)
			}
			return
		case !status.Stopped():
			o.condemn(t)
			delete(o.threads, tid)
		case t == nil: // a new thread, which starts with SIGSTOP
			t = &thread{shadow: shadow{}, last: o.registers(tid)}
			o.threads[tid] = t
			o.judge(t)
			o.step(tid, t, 0)
		case status.TrapCause() > 0: // inside clone
			o.step(tid, t, 0)
		case status.StopSignal() != unix.SIGTRAP:
			o.follow(t, o.registers(tid))
			o.step(tid, t, status.StopSignal())
		default:
			o.follow(t, o.registers(tid))
			o.judge(t)
			o.step(tid, t, o.interruption(tid, t))
		}
	}
}

func (o *oracle) step(tid int, t *thread, signal unix.Signal) {
	t.delivered = signal != 0
	o.ptrace(unix.PTRACE_SINGLESTEP, tid, 0, uintptr(signal))
}

// interruption sometimes returns a signal, so that prologues and epilogues are met as outer frames too.
func (o *oracle) interruption(tid int, t *thread) unix.Signal {
	const meanDistance = 1500
	if t.delivered { // the kernel ignores a signal that is given at the stop on a handler's entry
		return 0
	}
	if !o.program.interrupted || tid != o.pid || o.random.IntN(meanDistance) != 0 || len(t.doubts) > 0 || !o.accepts(tid, unix.SIGUSR2) {
		return 0
	}
	return unix.SIGUSR2
}

// adoptCallers starts a shadow at a function's entry. What lies beyond its caller is taken from the unwinder, and the
// programs that are stepped from their first instruction check that part.
func (o *oracle) adoptCallers(t *thread, returnAddress uint64) {
	sp := t.last.sp
	callers, truncated := o.unwind(&t.last, nil)
	if truncated || len(callers) < 2 || callers[0] != o.siteAt(returnAddress-1) {
		o.Fatalf("at the entry of %s the callers are %s (truncated: %v)", o.program.start, o.describe(callers...), truncated)
	}
	stack := o.stackOf(sp)
	for _, site := range slices.Backward(callers) {
		t.shadow[stack] = &caller{outer: t.shadow[stack], site: site, slot: sp, stack: stack}
	}
}

// stackOf looks below the stack pointer, which in an empty stack is the end of the mapping.
func (o *oracle) stackOf(sp uint64) uint64 { return o.regionAt(sp - 1).end }

// follow brings the shadow up to date with the step that a thread has made.
func (o *oracle) follow(t *thread, now registers) {
	before := t.last
	t.last = now
	if now.pc == before.pc && now.sp == before.sp {
		return
	}
	kind := o.kindAt(before.pc)
	if kind == systemCall && !t.delivered && o.changesMappings(now.systemCall) {
		o.readMappings()
	}
	sp, stack := now.sp, o.stackOf(now.sp)
	t.away = o.only != 0 && (stack != o.only || t.away && kind != transfer)
	if left := o.stackOf(before.sp); left != stack && !t.delivered && o.endsFiber(t.shadow[left]) {
		delete(t.shadow, left)
	}
	switch {
	case t.delivered:
		o.signals++
		o.condemn(t)
		left := o.stackOf(before.sp)
		t.shadow[stack] = &caller{
			outer: t.shadow.live(left, before.sp), popped: t.shadow[left], site: o.siteAt(before.pc), slot: sp + 4*o.word, stack: stack,
		}
		t.shadow.call(stack, sp, o.siteAt(o.wordAt(sp)-1))
	case kind == call:
		o.condemn(t)
		t.shadow.call(stack, sp, o.siteAt(o.wordAt(sp)-1))
	case kind == systemCall && now.sp != before.sp && int64(now.systemCall) < 0: // sigreturn
		t.shadow.transfer(stack, sp)
	case kind == transfer:
		t.shadow.transfer(stack, sp)
		o.arrive(t, stack)
	}
}

// arrive settles a thread's doubts, once it has made a jump.
func (o *oracle) arrive(t *thread, stack uint64) {
	arrived := &caller{outer: t.shadow[stack], site: o.siteAt(t.last.pc - 1)}
	t.doubts = slices.DeleteFunc(t.doubts, func(d doubt) bool {
		right := arrived.matches(d.callers, d.truncated) || arrived.outer.matches(d.callers, d.truncated)
		if right && !d.truncated {
			o.whole++
		}
		return right
	})
	o.condemn(t)
}

// endsFiber reports whether a stack's outermost call was made after its fiber had returned.
func (o *oracle) endsFiber(c *caller) bool {
	for c != nil && c.outer != nil {
		c = c.outer
	}
	return c != nil && o.method(c.site) == o.program.fiberRoot
}

func (o *oracle) changesMappings(systemCall uint64) bool {
	if o.word == 4 {
		return slices.Contains([]uint64{90, 91, 125, 192}, systemCall)
	}
	return systemCall == unix.SYS_MMAP || systemCall == unix.SYS_MUNMAP || systemCall == unix.SYS_MPROTECT
}

func (o *oracle) judge(t *thread) {
	sp, stack := t.last.sp, o.stackOf(t.last.sp)
	if o.steps++; t.away {
		return
	}
	o.instructions++
	callers, truncated := o.unwind(&t.last, o.callers[:0])
	o.callers = callers
	// A fiber's first function returns to an address that no call pushed.
	if last := len(callers) - 1; last >= 0 && !truncated && o.program.fiberRoot != "" && o.method(callers[last]) == o.program.fiberRoot {
		if !t.shadow[stack].matches(callers, false) {
			callers = callers[:last]
		}
	}
	// Between taking its return address off the stack and jumping to it, a function has either set of callers.
	switch want := t.shadow[stack]; {
	case !want.matches(callers, truncated) && !t.shadow.live(stack, sp).matches(callers, truncated):
		t.doubts = append(t.doubts, doubt{o.siteAt(t.last.pc), slices.Clone(callers), truncated, want})
	case !truncated:
		o.whole++
	case len(callers) > 0:
		o.cutAt[callers[len(callers)-1]]++
	default:
		o.cutAt[o.siteAt(t.last.pc)]++
	}
}

// condemn counts a thread's doubts as false stacks.
func (o *oracle) condemn(t *thread) {
	for _, d := range t.doubts {
		var want []uint64
		for c := d.want; c != nil; c = c.outer {
			want = append(want, c.site)
		}
		o.wrong++
		o.falseAt[d.site] = fmt.Sprintf("at %s, truncated: %v\n got %s\nwant %s", o.describe(d.site), d.truncated, o.describe(d.callers...), o.describe(want...))
	}
	t.doubts = nil
}

// commonestCuts lists the functions after which stacks were truncated, each with one of its sites.
func (o *oracle) commonestCuts() string {
	const shown = 4
	type cut struct {
		site  uint64
		count int
	}
	byFunction := map[string]cut{}
	for site, count := range o.cutAt {
		name := o.method(site)
		if place := o.sites[site].Place(); name == "[unknown]" {
			name = fmt.Sprint(place.Image, place.Address/256)
		}
		byFunction[name] = cut{max(site, byFunction[name].site), byFunction[name].count + count}
	}
	cuts := slices.SortedFunc(maps.Values(byFunction), func(a, b cut) int { return b.count - a.count })
	var text strings.Builder
	for _, c := range cuts[:min(len(cuts), shown)] {
		fmt.Fprintf(&text, "\n%7d cut after %s", c.count, o.describe(c.site))
	}
	return text.String()
}
