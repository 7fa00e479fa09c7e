package vm

import (
	"encoding/binary"
	"errors"

	"github.com/proffs/proffs/jit/internal/remote"
)

// Stub is a named part of a blob.
type Stub struct {
	Range
	Name string
}

type interpreterLayout struct {
	queue                  uint64
	queueSize, codeletSize int
	buffer, end            field
	size, description      field
}

func newInterpreterLayout(t *tables) interpreterLayout {
	l := interpreterLayout{queue: t.static("AbstractInterpreter::_code"), codeletSize: t.size("InterpreterCodelet")}
	l.buffer, l.end = t.field(&l.queueSize, "StubQueue::_stub_buffer"), t.field(&l.queueSize, "StubQueue::_queue_end")
	l.size = t.field(&l.codeletSize, "InterpreterCodelet::_size")
	l.description = t.field(&l.codeletSize, "InterpreterCodelet::_description")
	return l
}

// Interpreter is the template interpreter, which is generated once and then never changes.
type Interpreter struct {
	Start    uint64
	Code     []byte
	Codelets []Stub // in order of address; each starts with a header
}

// Interpreter reads the interpreter. It is whole once any Java code has run.
func (v *VM) Interpreter() (*Interpreter, error) {
	const maxSize, maxCodelets = 2 << 20, 2048
	l := &v.interpreter
	queueAt, err := v.memory.Word(l.queue)
	if err != nil {
		return nil, err
	}
	queue := make([]byte, l.queueSize)
	if err := v.memory.Read(remote.Span{Address: queueAt, Into: queue}); err != nil {
		return nil, err
	}
	in := &Interpreter{Start: l.buffer.in(queue), Code: make([]byte, min(l.end.in(queue), maxSize))}
	if err := v.memory.Read(remote.Span{Address: in.Start, Into: in.Code}); err != nil {
		return nil, err
	}
	p := remote.NewPageCache(v.memory)
	for rest := in.Code; len(rest) >= l.codeletSize; {
		size := l.size.in(rest)
		if size < uint64(l.codeletSize) || size > uint64(len(rest)) || len(in.Codelets) == maxCodelets {
			return nil, errors.New("the interpreter's codelets are damaged")
		}
		start := in.Start + uint64(len(in.Code)-len(rest))
		in.Codelets = append(in.Codelets, Stub{Range{start, start + size}, p.Text(l.description.in(rest))})
		rest = rest[size:]
	}
	if p.Err() != nil {
		return nil, p.Err()
	}
	return in, nil
}

// Stubs reads the list of stub routines, given the address of StubCodeDesc::_list. The tables do not describe a
// StubCodeDesc: in all three versions it is five words, the next one, group, name, begin and end.
func (v *VM) Stubs(list uint64) ([]Stub, error) {
	const maxStubs = 4096
	next, err := v.memory.Word(list)
	if err != nil {
		return nil, err
	}
	var stubs []Stub
	var raw [40]byte
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(raw[8*i:]) }
	p := remote.NewPageCache(v.memory)
	for i := 0; next != 0 && i < maxStubs; i, next = i+1, word(0) {
		if err := v.memory.Read(remote.Span{Address: next, Into: raw[:]}); err != nil {
			return nil, err
		}
		if r := (Range{word(3), word(4)}); r.Start < r.End && v.InCodeCache(r.Start) {
			stubs = append(stubs, Stub{r, p.Text(word(2))})
		}
	}
	if p.Err() != nil {
		return nil, p.Err()
	}
	return stubs, nil
}
