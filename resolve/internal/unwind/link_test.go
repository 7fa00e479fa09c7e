package unwind

import (
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// callAsGCCDoes enters a function whose frame record is under its locals, and whose table goes by the stack pointer.
func (m *machine) callAsGCCDoes(name string, setFP bool) {
	const frameBytes = 48
	a := m.arch
	m.push(codeBase+1, codeBase+1, codeBase+1, codeBase+1, m.returnAddress(), m.regs[a.FP])
	f := m.enterWithTable(name, "zR", a.LR, cfaDefCFA, a.SP, frameBytes, cfaOffset|a.LR, 5, cfaOffset|a.FP, 6)
	if setFP {
		m.regs[a.FP] = m.regs[a.SP]
		f.shape.Rules, f.shape.HasDepth = []*cfi.Rule{m.recordRule(frameBytes)}, true
	}
}

func (m *machine) recordRule(frameBytes int64) *cfi.Rule {
	a := m.arch
	caller := make([]cfi.Formula, a.Registers)
	caller[a.SP] = cfi.Formula{Reg: a.FP, Offsets: []int64{frameBytes}}
	caller[a.FP], caller[a.PC] = cfi.Formula{Reg: a.FP, Offsets: []int64{0, 0}}, cfi.Formula{Reg: a.FP, Offsets: []int64{8, 0}}
	return cfi.Derive(a, caller, false)
}

func TestSignaturesTakeTheBitsThatTheAddressSpaceLeaves(t *testing.T) {
	for _, bits := range []int{39, 42, 47, 48, 52} {
		a := *arch.ARM64
		a.CodeAddressMask = 1<<bits - 1
		m := newMachine(t, &a)
		m.signature = 1<<55 - 1<<bits
		m.start()
		m.call("main")
		m.callLeaf("leaf")
		m.expect(m.sample(all), "leaf main _start")
	}
}

func TestAFrameRecordOnTheChainMustBeTheFunctionsOwn(t *testing.T) {
	m := newMachine(t, arch.ARM64)
	m.start()
	m.callAsGCCDoes("main", true)
	m.callAsGCCDoes("a", true)
	m.callAsGCCDoes("b", true)
	m.expect(m.sample(0), "b a main _start")
	m.callAsGCCDoes("unset", false)
	m.expect(m.sample(0), "unset ...")
	m.callAsGCCDoes("c", true)
	m.expect(m.sample(0), "c unset ...")
}

func TestGeneratedCodeMayHaveItsFrameRecordAnywhere(t *testing.T) {
	m := newMachine(t, arch.ARM64)
	m.start()
	m.callAsGCCDoes("main", true)
	m.callAsGCCDoes("enters", true)
	m.push(garbage, garbage, codeBase+1, codeBase+1) // what the generated code saves above its record
	m.callGenerated("script", true)
	m.expect(m.sample(all), "script enters main _start")
}

func TestChainsGetTheCallerOfALeaf(t *testing.T) {
	m := newMachine(t, arch.ARM64)
	m.start()
	m.callFramed("main")
	m.callFramed("caller")
	chainOnly := func(link uint64) *Sample {
		s := m.sample(0)
		s.Registers, s.UserLink = nil, link
		return s
	}
	s := chainOnly(m.regs[m.arch.PC] + 8) // it has made a call of its own
	m.expect(s, "caller main _start")
	m.expect(chainOnly(s.UserChain[1]), "caller main _start")
	m.expect(chainOnly(garbage), "caller main _start")
	m.callLeaf("leaf")
	m.expect(chainOnly(m.regs[linkRegister]), "leaf caller main _start")

	const kernel, signed = ^uint64(0xffff), 0x2a << 48
	name := func(address uint64) string { return m.KernelAt(kernel + address).Place().Frames[0].Method }
	for link, want := range map[uint64]string{
		0: "", codeBase: "", kernel + 1 + 16: "", kernel + 1 + 32: "", (kernel + 1 + 48) ^ signed: " " + name(48),
	} {
		s := &Sample{InKernel: true, KernelChain: []uint64{kernel + 16, kernel + 1 + 32}, KernelLink: link, Depth: 9}
		m.expect(s, name(16)+want+" "+name(32))
	}
}

func TestANewThreadDoesNotGetItsParentsCaller(t *testing.T) {
	const result, newStack, number, clone = 0, 1, 8, 220
	m := newMachine(t, arch.ARM64)
	m.start()
	m.call("creates")
	m.callLeaf("clone")
	m.at(m.regs[m.arch.PC]).shape.PastSystemCall = true
	m.regs[result], m.regs[newStack], m.regs[number] = 77, 0x60000000, clone
	m.expect(m.sample(all), "clone creates _start")
	m.regs[result], m.regs[newStack] = 0, m.regs[m.arch.SP]
	m.expect(m.sample(all), "clone ...")
}

func TestTheCallerOfASleepingLeafIsFoundByItsOwnReturnAddress(t *testing.T) {
	m := newMachine(t, arch.ARM64)
	m.start()
	outer := m.call("main")
	m.call("decoy") // an earlier call of main's, whose frame is gone
	decoy := m.nextStart()
	m.regs[m.arch.SP] += 5 * 8
	m.push(decoy-functionSize, garbage, garbage, garbage, garbage)
	waits := m.enterWithTable("waits", "zR", linkRegister, cfaDefCFA, m.arch.SP, 40, cfaOffset|linkRegister, 1)
	m.callLeaf("futex")
	s := &Sample{Parked: &Parked{PC: m.regs[m.arch.PC], SP: m.regs[m.arch.SP]}, Stack: m.sample(all).Stack, Depth: 10}
	m.expect(s, "futex [no link] ...")

	// A made-up site has the address 0, so these count from the last byte of main.
	outer.shape = &steps.Shape{Callee: callee{calls: []uint64{functionSize - 3, 2*functionSize - 3}}}
	m.expect(s, "futex [no link] ...")
	waits.shape = &steps.Shape{Callee: callee{imports: "futex"}}
	m.expect(s, "futex waits main _start")
}
