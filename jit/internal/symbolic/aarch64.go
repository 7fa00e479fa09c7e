package symbolic

import "github.com/proffs/proffs/jit/internal/a64"

// ARM64 returns one of arm64's registers.
func ARM64(r a64.Reg) Register {
	switch r {
	case a64.None:
		return Unknown
	case a64.SP:
		return SP
	case a64.FP:
		return FP
	}
	return General + Register(r)
}

// ExecuteARM64 applies an instruction. A call is taken to return.
func (m *Machine) ExecuteARM64(inst a64.Inst) {
	const lastScratch = 18
	from := m.Registers[ARM64(inst.From)]
	address := from.Plus(int32(inst.Imm))
	switch inst.Op {
	case a64.Add, a64.Align: // runtimes align an SP that they have saved, and so was aligned, or one that they will drop
		m.Set(ARM64(inst.To), address)
	case a64.Set, a64.Insert, a64.Address, a64.Page:
		m.Set(ARM64(inst.To), Value{})
	case a64.Load:
		for i, r := range inst.Data {
			m.Set(ARM64(r), m.Load(address.Plus(8*int32(i))))
		}
	case a64.Store:
		for i, r := range inst.Data {
			m.Store(address.Plus(8*int32(i)), m.Registers[ARM64(r)])
		}
	case a64.Call, a64.CallTo:
		clear(m.Registers[General : General+lastScratch+1])
		m.Set(LR, Value{})
	case a64.Return:
		m.Set(LR, from)
	}
	if inst.Step != 0 {
		m.Set(ARM64(inst.From), from.Plus(int32(inst.Step)))
	}
	for _, r := range inst.Writes {
		m.Set(ARM64(r), Value{})
	}
}
