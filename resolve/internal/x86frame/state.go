package x86frame

import "slices"

// A value is a symbol plus a number.
type value struct {
	base   symbol
	offset int64
}

func (v value) plus(n int64) value { return value{v.base, v.offset + n} }

// A symbol is a word that is not known until the program runs. Negative ones are results that are not followed, such
// as a realigned stack pointer; each is still equal to itself, so it can address memory.
type symbol int32

const (
	zero          symbol = 0
	firstRegister symbol = 1                             // the registers at the start
	firstLoad            = firstRegister + RegisterCount // words that were in memory at the start
)

func initial(r Register) value { return value{base: firstRegister + symbol(r)} }

// symbols hands out the symbols of one exploration.
type symbols struct {
	loads      []value // the address of each
	lastOpaque symbol
}

func (t *symbols) opaque() value {
	t.lastOpaque--
	return value{base: t.lastOpaque}
}

func (t *symbols) loaded(address value) value {
	t.loads = append(t.loads, address)
	return value{base: firstLoad + symbol(len(t.loads)-1)}
}

// source returns the address from which v was loaded, unchanged.
func (t *symbols) source(v value) (value, bool) {
	if v.base < firstLoad || v.offset != 0 {
		return value{}, false
	}
	return t.loads[v.base-firstLoad], true
}

// express gives v in terms of the registers at the start.
func (t *symbols) express(v value) Expression {
	const maxLoads = 3
	offsets := []int64{v.offset}
	for ; v.base >= firstLoad && len(offsets) <= maxLoads; offsets = append(offsets, v.offset) {
		v = t.loads[v.base-firstLoad]
	}
	if v.base < firstRegister || v.base >= firstLoad {
		return Expression{}
	}
	slices.Reverse(offsets)
	return Expression{Register(v.base - firstRegister), offsets}
}

// A state is the machine at one instruction of one path.
//
// Addresses with different symbols are taken not to overlap. That holds for the slots that matter, since a function
// does not overwrite its own return address or saved registers.
type state struct {
	*symbols
	pc        uint64
	registers [RegisterCount]value
	stores    []store
	// spEquals is what the previous instruction compared the stack pointer with.
	spEquals    value
	hasSPEquals bool

	assumed   int   // calls on the path that are only assumed to return
	alignedSP value // at the last call for which the ABI makes it a multiple of 16
	// shifted means that two such calls disagree, as they do if the path has run on into the next function.
	shifted bool
	guessed bool // and that was after a call that is only assumed to return
}

type store struct{ address, value value }

const maxStores = 128

func newState(pc uint64) *state {
	s := &state{symbols: &symbols{}, pc: pc}
	for r := range Register(RegisterCount) {
		s.registers[r] = initial(r)
	}
	return s
}

func (s *state) fork(pc uint64) *state {
	other := *s
	other.pc, other.stores = pc, slices.Clone(s.stores)
	return &other
}

func (s *state) stored(address value) *store {
	for i := range s.stores {
		if s.stores[i].address == address {
			return &s.stores[i]
		}
	}
	return nil
}

func (s *state) load(address value) value {
	if known := s.stored(address); known != nil {
		return known.value
	}
	return s.loaded(address)
}

func (s *state) store(address, v value) {
	if known := s.stored(address); known != nil {
		known.value = v
	} else if len(s.stores) < maxStores { // the prologue's come first
		s.stores = append(s.stores, store{address, v})
	}
}

func (s *state) read(o operand) value {
	switch o.kind {
	case register:
		return s.registers[o.register]
	case memory:
		return s.load(s.registers[o.register].plus(o.number))
	case constant:
		return value{zero, o.number}
	}
	return s.opaque()
}

func (s *state) write(o operand, v value) {
	switch o.kind {
	case register:
		s.registers[o.register] = v
	case memory:
		s.store(s.registers[o.register].plus(o.number), v)
	}
}

func (s *state) clobber(set registerSet) {
	for r := Register(0); set>>r != 0; r++ {
		if set.has(r) {
			s.registers[r] = s.opaque()
		}
	}
}

func (s *state) pop(word int64) value {
	v := s.load(s.registers[SP])
	s.registers[SP].offset += word
	return v
}

// execute runs an instruction that goes on to the next.
func (s *state) execute(in instruction, word int64) {
	s.hasSPEquals = false
	switch in.op {
	case opMove:
		s.write(in.dst, s.read(in.src))
	case opAddress:
		if in.src.kind == memory {
			s.write(in.dst, s.registers[in.src.register].plus(in.src.number))
		} else {
			s.write(in.dst, s.opaque())
		}
	case opAdd, opSubtract:
		switch amount := s.read(in.src); {
		case amount.base != zero:
			s.write(in.dst, s.opaque())
		case in.op == opAdd:
			s.registers[in.dst.register].offset += amount.offset
		default:
			s.registers[in.dst.register].offset -= amount.offset
		}
	case opExchange:
		first, second := s.read(in.dst), s.read(in.src)
		s.write(in.dst, second)
		s.write(in.src, first)
	case opCompare:
		if sp := (operand{kind: register, register: SP}); in.dst == sp {
			s.spEquals, s.hasSPEquals = s.read(in.src), true
		} else if in.src == sp {
			s.spEquals, s.hasSPEquals = s.read(in.dst), true
		}
	case opPush:
		v := s.read(in.src)
		s.registers[SP].offset -= word
		s.store(s.registers[SP], v)
	case opPop:
		s.write(in.dst, s.pop(word))
	case opLeave:
		s.registers[SP] = s.registers[BP]
		s.registers[BP] = s.pop(word)
	}
	s.clobber(in.clobbers)
	s.pc += uint64(in.size)
}

const stackAlignment = 16

// misaligned reports whether two addresses cannot both be multiples of the stack's alignment.
func misaligned(a, b value) bool { return a.base == b.base && (a.offset-b.offset)%stackAlignment != 0 }
