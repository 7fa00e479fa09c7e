package frames

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// flow is where an instruction goes on.
type flow uint8

const (
	goesOn flow = iota
	undecoded
	traps
	calls
	returns
	jumps
	jumpsIndirect
	branches
)

// instruction is one of either architecture.
type instruction struct {
	flow         flow
	next, target uint64 // the latter of a direct jump or branch
	x86          x86asm.Inst
	arm64        a64.Inst
}

func (c Code) at(pc uint64) instruction {
	if c.Arch == code.ARM64 {
		return c.arm64At(pc)
	}
	return c.x86At(pc)
}

type machine struct {
	symbolic.Machine
	arch code.Arch
}

func start(arch code.Arch) *machine { return &machine{symbolic.Start(), arch} }

// execute applies an instruction that is not a jump or a return.
func (m *machine) execute(inst *instruction) {
	if m.arch == code.ARM64 {
		m.ExecuteARM64(inst.arm64)
	} else {
		m.executeX86(&inst.x86)
	}
}

// targetOf returns where an indirect jump leads.
func (m *machine) targetOf(inst *instruction) symbolic.Value {
	if m.arch == code.ARM64 {
		return m.Registers[symbolic.ARM64(inst.arm64.From)]
	}
	return m.read(inst.x86.Args[0])
}

// returned is the rule for a machine whose return address is on top of the stack, or in the link register.
func (m *machine) returned(caller Caller) Rule {
	sp, fp := m.Registers[symbolic.SP], m.Registers[symbolic.FP]
	if m.arch == code.ARM64 {
		return Rule{m.Registers[symbolic.LR], sp, fp, caller}
	}
	return Rule{m.Load(sp), sp.Plus(8), fp, caller}
}

// builtFrame is the rule for a machine that is in the body of a frame of fixed size.
func (m *machine) builtFrame(frameBytes uint64, caller Caller) Rule {
	top := m.Registers[symbolic.SP].Plus(int32(frameBytes))
	return Rule{m.Load(top.Plus(-8)), top, m.Load(top.Plus(-16)), caller}
}
