package hotspot

import (
	"cmp"
	"errors"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/lru"
	"github.com/proffs/proffs/jit/internal/remote"
)

var (
	errUnproved = errors.New("what was read may not be what was there at the time")
	errNoFrame  = errors.New("the interpreter's frame does not hold together")
)

const nameBytes, frameBytes = 68, 44 // as the allocator rounds them

// method is a cached Method.
type method struct {
	*vm.Method
	validity    validity
	usedAt      code.Time
	interpreted []lineName // by line
}

type lineName struct {
	line int32
	name *code.Name
}

const lineNameBytes = 24 + nameBytes + frameBytes

func (m *method) bytes() int { return 112 + m.Bytes() + len(m.interpreted)*lineNameBytes }

// methodCache holds the Methods that samples have reached, and makes frames' names from them.
type methodCache struct {
	vm        *vm.VM
	counters  *counters
	dropped   *droppedNames
	frameless *code.Name // for the interpreter outside any method's frame

	byAddress map[uint64]*method
	bytes     int

	// liveClasses has those of the live methods of one generation. They last as long, so another method need not read its own.
	liveClasses vm.Classes
	generation  uint64
}

func newMethodCache(v *vm.VM, c *counters, dropped *droppedNames) *methodCache {
	frameless := &code.Name{Frames: []code.Frame{{Method: interpreterName}}, Tier: code.Interpreted}
	return &methodCache{vm: v, counters: c, dropped: dropped, frameless: frameless, byAddress: map[uint64]*method{}}
}

func (mc *methodCache) count(census *lru.Census) {
	for _, m := range mc.byAddress {
		census.Add(m.usedAt, m.bytes())
	}
}

// evict drops the methods that seem to have been freed, and those that have not been used after a time.
func (mc *methodCache) evict(cutoff code.Time) {
	counter, kept := &mc.counters.classes, map[uint64]*method{}
	mc.liveClasses = nil
	for address, m := range mc.byAddress {
		dead := counter.guard.read != nil && m.validity.until != forever &&
			counter.generation-m.validity.generation >= deadAfterGenerations && counter.until-m.usedAt > deadAfter
		if dead || m.usedAt <= cutoff {
			mc.drop(m)
		} else if kept[address] = m; counter.isLive(&m.validity) {
			mc.classes().Add(m.Method)
		}
	}
	mc.byAddress = kept
}

func (mc *methodCache) drop(m *method) {
	mc.bytes -= m.bytes()
	for _, at := range m.interpreted {
		mc.dropped.add(at.name)
	}
}

func (mc *methodCache) classes() vm.Classes {
	if now := mc.counters.classes.generation; mc.generation != now || mc.liveClasses == nil {
		mc.liveClasses, mc.generation = vm.Classes{}, now
	}
	return mc.liveClasses
}

// at returns the method that was at an address at time t, when it was on a stack.
func (mc *methodCache) at(address uint64, t code.Time) (*method, error) {
	counter := &mc.counters.classes
	m := mc.byAddress[address]
	if m != nil && counter.expired(&m.validity, t) {
		began := code.Now()
		same, err := mc.vm.SameMethod(m.Method)
		if errors.Is(err, remote.ErrGone) {
			return nil, err
		}
		if !same { // freed metadata may also be unmapped
			mc.drop(m)
			delete(mc.byAddress, address)
			m = nil
		} else if when, err := mc.counters.observe(counter); err != nil {
			return nil, err
		} else {
			counter.extend(&m.validity, interval{began, when.ended})
		}
	}
	if m == nil {
		var err error
		if m, err = mc.read(address, t); err != nil {
			return nil, err
		}
	}
	m.usedAt = t
	wasLive := counter.isLive(&m.validity)
	if !counter.confirm(&m.validity, t) {
		return nil, errUnproved
	}
	if !wasLive && counter.isLive(&m.validity) {
		mc.classes().Add(m.Method)
	}
	return m, nil
}

func (mc *methodCache) read(address uint64, t code.Time) (*method, error) {
	counter := &mc.counters.classes
	began, known := code.Now(), mc.classes()
	read, readErr := mc.vm.Method(address, known)
	when, err := mc.counters.observe(counter)
	switch {
	case err != nil:
		return nil, err
	case len(known) > 0 && mc.generation != counter.generation: // its class may be a new one, in the place of a known one
		return mc.read(address, t)
	case readErr != nil && t < counter.since:
		return nil, errUnproved
	case readErr != nil:
		return nil, readErr
	}
	m := &method{Method: read, validity: counter.newValidity(interval{began, when.ended})}
	if mc.vm.Archived(address) {
		m.validity.from, m.validity.until = 0, forever
	}
	mc.byAddress[address] = m
	mc.bytes += m.bytes()
	return m, nil
}

// interpretedName names the interpreter's frame at the cursor.
func (mc *methodCache) interpretedName(c *code.Cursor, phase frames.Phase) (*code.Name, error) {
	address, bytecode, ok := frames.Activation(c, phase, abiOf(mc.vm))
	if !ok { // there is no frame, or it is beyond the copied stack
		return mc.frameless, nil
	}
	m, err := mc.at(address, c.Time)
	if err != nil {
		return nil, err
	}
	var bci int32
	switch fresh, saved := bytecode[0], bytecode[1]; {
	case m.Bytecodes.Size() == 0: // a native method
	case saved != 0 && !m.Bytecodes.Contains(saved):
		return nil, errNoFrame
	case m.Bytecodes.Contains(fresh):
		bci = int32(fresh - m.Bytecodes.Start)
	case saved != 0:
		bci = int32(saved - m.Bytecodes.Start)
	}
	line := m.Line(bci)
	i, known := slices.BinarySearchFunc(m.interpreted, line, func(at lineName, line int32) int { return cmp.Compare(at.line, line) })
	if !known {
		name := &code.Name{Frames: []code.Frame{{Method: m.Name, File: m.File, Line: line}}, Tier: code.Interpreted}
		m.interpreted = slices.Insert(m.interpreted, i, lineName{line, name})
		mc.bytes += lineNameBytes
	}
	return m.interpreted[i].name, nil
}

// inlinedName names the scopes (inlined methods) of compiled code. The code was running at time t, which kept their
// Methods alive.
func (mc *methodCache) inlinedName(scopes []vm.Scope, tier code.Tier, t code.Time) (*code.Name, error) {
	name := &code.Name{Frames: make([]code.Frame, len(scopes)), Tier: tier}
	for i, scope := range scopes {
		m, err := mc.at(scope.Method, t)
		if err != nil {
			return nil, err
		}
		name.Frames[i] = code.Frame{Method: m.Name, File: m.File, Line: m.Line(max(scope.BCI, 0))}
	}
	return name, nil
}
