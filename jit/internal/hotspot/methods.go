package hotspot

import (
	"errors"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/remote"
)

var (
	errUnproved = errors.New("what was read may not be what was there at the time")
	errNoFrame  = errors.New("the interpreter's frame does not hold together")
)

const nameBytes, frameBytes = 80, 40

// method is a Java method that has been seen.
type method struct {
	*vm.Method
	lease       lease
	interpreted map[int32]*code.Name // by line
}

func (m *method) bytes() int { return 96 + m.Bytes() + len(m.interpreted)*(nameBytes+frameBytes) }

// methodAt returns the method that was at an address at time t, when it was on a stack.
func (j *jvm) methodAt(address uint64, t code.Time) (*method, error) {
	g := &j.classGuard
	m := j.methods[address]
	if m != nil && g.expired(&m.lease, t) {
		began := code.Now()
		same, err := j.vm.SameMethod(m.Method)
		if errors.Is(err, remote.ErrGone) {
			return nil, err
		}
		if !same { // freed metadata may also be unmapped
			delete(j.methods, address)
			m = nil
		} else if when, err := j.observe(g); err != nil {
			return nil, err
		} else {
			g.renew(&m.lease, interval{began, when.ended})
		}
	}
	if m == nil {
		var err error
		if m, err = j.readMethod(address, t); err != nil {
			return nil, err
		}
	}
	if !g.use(&m.lease, t) {
		return nil, errUnproved
	}
	return m, nil
}

func (j *jvm) readMethod(address uint64, t code.Time) (*method, error) {
	g := &j.classGuard
	began := code.Now()
	read, readErr := j.vm.Method(address)
	when, err := j.observe(g)
	switch {
	case err != nil:
		return nil, err
	case readErr != nil && t < g.since:
		return nil, errUnproved
	case readErr != nil:
		return nil, readErr
	}
	m := &method{Method: read, lease: g.grant(interval{began, when.ended})}
	if j.vm.Archived(address) {
		m.lease.from, m.lease.until = 0, forever
	}
	j.methods[address] = m
	j.cached += m.bytes()
	return m, nil
}

// interpretedName names the interpreter's frame at the cursor.
func (j *jvm) interpretedName(c *code.Cursor, phase frames.Phase) (*code.Name, error) {
	address, bytecode, ok := frames.Activation(c, phase)
	if !ok { // there is no frame, or it is not in the copy
		return j.fixed.frameless, nil
	}
	m, err := j.methodAt(address, c.Time)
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
	name := m.interpreted[line]
	if name == nil {
		if m.interpreted == nil {
			m.interpreted = map[int32]*code.Name{}
		}
		name = &code.Name{Frames: []code.Frame{{Method: m.Name, File: m.File, Line: line}}, Tier: code.Interpreted}
		m.interpreted[line] = name
		j.cached += nameBytes + frameBytes
	}
	return name, nil
}

// inlinedName names the scopes of compiled code that was running at time t, and so keeping their methods alive.
func (j *jvm) inlinedName(scopes []vm.Scope, tier code.Tier, t code.Time) (*code.Name, error) {
	name := &code.Name{Frames: make([]code.Frame, len(scopes)), Tier: tier}
	for i, scope := range scopes {
		m, err := j.methodAt(scope.Method, t)
		if err != nil {
			return nil, err
		}
		name.Frames[i] = code.Frame{Method: m.Name, File: m.File, Line: m.Line(max(scope.BCI, 0))}
	}
	j.cached += nameBytes + frameBytes*len(scopes)
	return name, nil
}
