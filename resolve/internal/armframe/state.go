package armframe

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/cfi"
)

// A value is what a register held at the start of a path, plus a number. That may have been loaded from, and added to
// again. The zero value is unknown, and a constant is a value of zr.
type value struct {
	base    register
	terms   uint8 // how many of offsets count
	offsets [3]int32
}

func initial(r register) value { return value{base: r, terms: 1} }

func (v value) known() bool { return v.terms > 0 }

// from reports whether v is a register's first value plus a number, and returns that.
func (v value) from(r register) (offset int32, ok bool) {
	return v.offsets[0], v.terms == 1 && v.base == r
}

func (v value) plus(n int32) value {
	if v.known() {
		v.offsets[v.terms-1] += n
	}
	return v
}

// loaded is the word at v, as it was at the start.
func (v value) loaded() value {
	if !v.known() || v.base == zr || int(v.terms) == len(v.offsets) {
		return value{}
	}
	v.terms++
	return v
}

func (v value) formula() cfi.Formula {
	f := cfi.Formula{Reg: v.base}
	for _, offset := range v.offsets[:v.terms] {
		if v.base != zr {
			f.Offsets = append(f.Offsets, int64(offset))
		}
	}
	return f
}

// A state is the machine at one instruction of one path. Addresses from different registers are taken not to overlap,
// which holds for saved registers, since a function does not overwrite them.
type state struct {
	pc        uint64
	registers [zr + 1]value
	stores    []store
	calls     int // that the path has come through
}

type store struct{ address, value value }

func newState(pc uint64) *state {
	s := &state{pc: pc}
	for r := range zr + 1 {
		s.registers[r] = initial(r)
	}
	return s
}

func (s *state) fork(pc uint64) *state {
	other := *s
	other.pc, other.stores = pc, slices.Clone(s.stores)
	return &other
}

func (s *state) set(r register, v value) {
	if r < zr {
		s.registers[r] = v
	}
}

func (s *state) clobber(set uint32) {
	for r := register(0); set>>r != 0; r++ {
		if set>>r&1 != 0 {
			s.registers[r] = value{}
		}
	}
}

func (s *state) load(address value) value {
	for _, known := range s.stores {
		if known.address == address {
			return known.value
		}
	}
	return address.loaded()
}

func (s *state) store(address, v value) {
	const maxStores = 64 // the prologue's come first
	if i := slices.IndexFunc(s.stores, func(known store) bool { return known.address == address }); i >= 0 {
		s.stores[i].value = v
	} else if address.known() && len(s.stores) < maxStores {
		s.stores = append(s.stores, store{address, v})
	}
}

// slotOf returns where the path has saved a register's first value, from the first stack pointer.
func (s *state) slotOf(r register) (offset int32, ok bool) {
	for _, known := range s.stores {
		if offset, ok := known.address.from(sp); ok && offset < 0 && known.value == initial(r) {
			return offset, true
		}
	}
	return 0, false
}

// execute runs an instruction that goes on to the next. A call has returned.
func (s *state) execute(in instruction) {
	base := s.registers[in.base]
	switch in.op {
	case opAdd:
		s.set(in.dst, base.plus(in.number))
	case opAddRegister:
		amount, constant := s.registers[in.index].from(zr)
		if !constant {
			base = value{}
		}
		s.set(in.dst, base.plus(amount*in.number))
	case opInsert:
		if old, constant := s.registers[in.dst].from(zr); constant {
			s.set(in.dst, initial(zr).plus(old&^(0xffff<<in.shift)|in.number))
		} else {
			s.set(in.dst, value{})
		}
	case opLoad, opStore:
		for i, r := range in.pair {
			if address := base.plus(in.number + 8*int32(i)); r != none && in.op == opLoad {
				s.set(r, s.load(address))
			} else if r != none {
				s.store(address, s.registers[r])
			}
		}
		if in.writeback != 0 {
			s.set(in.base, base.plus(in.writeback))
		}
	case opCall:
		kept := calleeSaved | 1<<sp
		// Around a call to code that it has outlined, a compiler may keep its return address in any register.
		if _, saved := s.slotOf(lr); !saved {
			if r := slices.Index(s.registers[:lr], initial(lr)); r >= 0 {
				kept |= 1 << r
			}
		}
		s.clobber(^kept)
		s.calls++
	}
	s.clobber(in.clobbers)
	s.pc += instructionSize
}
