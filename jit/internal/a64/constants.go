package a64

import "slices"

// Constants follows the addresses that a straight run of code puts in registers. The zero value knows none.
type Constants struct {
	values [None + 1]uint64 // 0 if not known
}

// In returns the constant in a register, or 0.
func (c *Constants) In(r Reg) uint64 { return c.values[r] }

// Execute applies the instruction at an address.
func (c *Constants) Execute(inst Inst, address uint64) {
	switch inst.Op {
	case Address:
		c.values[inst.To] = address + uint64(inst.Imm)
	case Page:
		c.values[inst.To] = (address + uint64(inst.Imm)) &^ 0xfff
	case Set:
		c.values[inst.To] = uint64(inst.Imm)
	case Insert:
		c.values[inst.To] = c.values[inst.To]&^(0xffff<<inst.Shift) | uint64(inst.Imm)<<inst.Shift
	case Add, Align:
		from := c.values[inst.From]
		if c.values[inst.To] = 0; from != 0 && inst.Op == Add {
			c.values[inst.To] = from + uint64(inst.Imm)
		}
	case Load:
		for _, r := range inst.Data {
			c.values[r] = 0
		}
	}
	for _, r := range inst.Writes {
		c.values[r] = 0
	}
	c.values[None] = 0
}

// Text returns the code from an address on, or as much of it as can be had.
type Text func(address uint64) []byte

// ConstantBefore returns what the few instructions before an address have put in a register, or 0. That is how code
// reaches what is too far for a direct jump or call.
func (t Text) ConstantBefore(address uint64, r Reg) uint64 {
	const longest = 3 // a movz and two movk
	var c Constants
	for at := address - longest*Size; at != address; at += Size {
		c.Execute(Decode(t(at)), at)
	}
	return c.In(r)
}

// StaysInFunction reports whether the JumpTo at an address goes into a table or an unrolled loop, and so is no tail call.
// Such a jump shortly follows an adr of the code that comes after it.
func (t Text) StaysInFunction(address uint64) bool {
	return slices.ContainsFunc([]uint64{1, 2, 3, 4, 5, 6}, func(back uint64) bool {
		inst := Decode(t(address - back*Size))
		return inst.Op == Address && inst.To != LR && inst.Imm > int64(back*Size)
	})
}
