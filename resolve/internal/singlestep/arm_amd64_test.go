package singlestep

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// crossRoot has the libraries of Debian's libc6-arm64-cross.
const crossRoot = "/usr/aarch64-linux-gnu"

func armPrograms() []program {
	const (
		clang   = "clang --target=aarch64-linux-gnu -fuse-ld=lld"
		signed  = " -mbranch-protection=standard"
		lazy    = " -Wl,-z,lazy"
		largest = " -Wl,-z,max-page-size=65536,-z,separate-code"
	)
	var all []program
	c := func(name, command string, strip bool) *program {
		p := program{name: name, build: command + cSources, strip: strip, start: "run", share: 2, interrupted: true}
		if !strip && strings.Contains(command, "-static") { // which has a symbol for it
			p.build, p.fiberRoot = p.build+" -DCONTEXTS", "__startcontext"
		}
		all = append(all, p)
		return &all[len(all)-1]
	}
	c("O0", clang+" -O0"+lazy, false)
	c("O2-static", clang+" -O2 -static", false)
	c("O2-signed", clang+" -O2 -march=armv8.3-a"+signed+omitFP+largest, true)
	c("O1-bare-stripped", clang+" -O1"+noTables+lazy+signed, true)
	c("Oz-bare", clang+" -Oz"+noTables+omitFP, false)
	c("O2-static-no-tables", clang+" -O2 -static"+omitFP, true).dropTables = true // so glibc's are read as GCC wrote them
	c("from-exec", clang+" -O2", true).start = ""
	return append(all, []program{
		{name: "exceptions", build: "clang++ --target=aarch64-linux-gnu -fuse-ld=lld -O2 testdata/throw.cc", start: "run", share: 6},
		{
			name: "go", build: "env GOARCH=arm64 CGO_ENABLED=0 go build -C testdata/goprogram", env: []string{"GODEBUG=asyncpreemptoff=1"},
			start: "main.run", share: 4, oneStack: true,
		},
	}...)
}

func TestEveryInstructionOfArm64HasItsTrueStack(t *testing.T) {
	need.Programs(t, "clang", "ld.lld", "qemu-aarch64", crossRoot+"/lib/ld-linux-aarch64.so.1")
	const slower = 15 // than a step by ptrace
	checkAll(t, armPrograms(), *instructions/slower, 98.5, func(t *testing.T, p *program, random *rand.Rand, instructions int) tally {
		path, withSymbols := p.compile(t)
		e := startEmulated(t, crossRoot, path, p.env, strconv.Itoa(random.IntN(1<<30)), "1000000")
		if p.oneStack { // steps are so slow that Go's scheduler would preempt it at every call
			e.disable(e.addressOf("runtime.preemptone", path, withSymbols))
		}
		if p.start != "" {
			e.runTo(p.start, path, withSymbols)
		}
		o := armOracle{newOracle(e.tracee, p, random), e}
		o.run(instructions)
		return o.report()
	})
}

// An armOracle steps the main thread of an emulated program. A slot of its shadow is the stack pointer at the call.
type armOracle struct {
	*oracle
	qemu *emulated
}

const (
	linkRegister = 30
	unsigned     = 1<<48 - 1 // the bits of an address
)

func (o armOracle) run(instructions int) {
	const meanDistance = 700
	t := &thread{shadow: shadow{}, last: o.qemu.registers()}
	if o.program.start != "" {
		o.adoptCallers(t, t.last.sampled[linkRegister])
	}
	if o.program.oneStack {
		o.only = o.stackOf(t.last.sp)
	}
	for signal := 0; o.steps < instructions; {
		t.delivered = signal != 0
		if signal = o.qemu.step(signal); signal == 0 {
			return
		}
		if o.follow(t, o.qemu.registers()); signal != gdbTrap {
			continue
		}
		o.judge(t)
		if signal = 0; o.program.interrupted && o.program.start != "" && len(t.doubts) == 0 && o.random.IntN(meanDistance) == 0 {
			signal = gdbUser2
		}
	}
}

func (o armOracle) instructionAt(pc uint64) uint32 {
	return binary.LittleEndian.Uint32(o.read(pc, make([]byte, 4)))
}

// follow brings the shadow up to date. In one step, qemu runs an instruction more after a system call, or on a handler's
// entry.
func (o armOracle) follow(t *thread, now registers) {
	const svc, number, munmap, mmap, mprotect, sigreturn, savedSP, savedPC = 0xd4000001, 8, 215, 222, 226, 139, 560, 568
	before := t.last
	t.last = now
	pc, sp, stack := before.pc, before.sp, o.stackOf(now.sp)
	left := o.stackOf(sp)
	switch {
	case t.delivered: // the frame pointer is at the top of the kernel's frame
		o.signals++
		o.condemn(t)
		interrupted := &caller{outer: t.shadow[left], site: o.siteAt(pc), slot: now.fp, stack: stack}
		t.shadow[stack] = &caller{outer: interrupted, site: o.siteAt(now.sampled[linkRegister] & unsigned), slot: now.fp, stack: stack}
		return
	case o.instructionAt(pc) != svc:
	case before.sampled[number] == sigreturn:
		pc, sp = o.wordAt(sp+savedPC), o.wordAt(sp+savedSP)
		t.shadow[left], t.shadow[o.stackOf(sp)] = nil, t.shadow[left].outer
		if o.instructionAt(pc) == svc {
			pc += 4
		}
	default:
		if call := before.sampled[number]; call == munmap || call == mmap || call == mprotect {
			o.readMappings()
		}
		pc += 4
	}
	if now.pc == pc {
		return
	}
	w := o.instructionAt(pc)
	calls := w&0xfc000000 == 0x94000000 || w&0xfeff0000 == 0xd63f0000
	returns := w&0xffff0000 == 0xd65f0000 || w == 0xd61f03c0 // br x30
	transfers := returns || w&0xfeff0000 == 0xd61f0000
	wasAway := t.away
	t.away = o.only != 0 && (stack != o.only || t.away && !transfers)
	if left != stack && o.endsFiber(t.shadow[left]) {
		delete(t.shadow, left)
	}
	switch top := t.shadow[stack]; {
	case calls:
		o.condemn(t)
		t.shadow[stack] = &caller{outer: t.shadow.live(stack, now.sp), site: o.siteAt(pc + 3), slot: now.sp, stack: stack}
	case !transfers:
		return
	case top != nil && (top.site == o.siteAt(now.pc-1) || returns && top.site == o.siteAt(now.pc)) && top.slot >= now.sp:
		t.shadow[stack] = top.outer
	case returns || wasAway:
		t.shadow.transfer(stack, now.sp+1)
	}
	if transfers {
		o.arrive(t, stack)
	}
}
