package vm

import (
	"encoding/binary"
	"errors"
	"slices"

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

// maxStubs bounds the list of stub routines, which has a few hundred.
const maxStubs = 4096

// stubCodeDesc is an element of the list of stub routines. The tables do not describe it.
type stubCodeDesc struct {
	Range
	next, name uint64
}

// readStubCodeDesc reads five words: the next one, group, name, begin and end. JDK 8 has an index before begin.
func (v *VM) readStubCodeDesc(address uint64) (stubCodeDesc, error) {
	var buffer [48]byte
	raw := buffer[:40]
	if v.Version.Major == 8 {
		raw = buffer[:]
	}
	if err := v.memory.Read(remote.Span{Address: address, Into: raw}); err != nil {
		return stubCodeDesc{}, err
	}
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(raw[at:]) }
	return stubCodeDesc{Range{word(len(raw) - 16), word(len(raw) - 8)}, word(0), word(16)}, nil
}

// Stubs reads the list of stub routines, given the address of StubCodeDesc::_list.
func (v *VM) Stubs(list uint64) ([]Stub, error) {
	next, err := v.memory.Word(list)
	if err != nil {
		return nil, err
	}
	var stubs []Stub
	p := remote.NewPageCache(v.memory)
	for i := 0; next != 0 && i < maxStubs; i++ {
		desc, err := v.readStubCodeDesc(next)
		if err != nil {
			return nil, err
		}
		if next = desc.next; desc.Start < desc.End && v.InCodeCache(desc.Start) {
			stubs = append(stubs, Stub{desc.Range, p.Text(desc.name)})
		}
	}
	if p.Err() != nil {
		return nil, p.Err()
	}
	return stubs, nil
}

// FindStubList returns the address of StubCodeDesc::_list, or 0, for a library with no .symtab. It is the one variable
// that leads to a list with the call stub in it.
func (v *VM) FindStubList() uint64 {
	const page, maxPages, maxCandidates, maxLists = 4096, 1024, 1 << 15, 64
	tried, lists := map[uint64]bool{}, 0
	words := make([]byte, page)
	// It is in .bss, which comes last. The pages before may be unmapped.
	for i, start := 0, v.statics.End&^(page-1); i < maxPages && v.statics.Start < start+page; i, start = i+1, start-page {
		if v.memory.Read(remote.Span{Address: start, Into: words}) != nil {
			return 0
		}
		for at := uint64(0); at < page && len(tried) < maxCandidates && lists < maxLists; at += 8 {
			head := binary.LittleEndian.Uint64(words[at:])
			// A StubCodeDesc comes from malloc.
			if head < 1<<16 || head >= 1<<56 || head%8 != 0 || v.statics.Contains(head) || v.InCodeCache(head) || tried[head] {
				continue
			}
			tried[head] = true
			if desc, err := v.readStubCodeDesc(head); err != nil || !v.InCodeCache(desc.Start) || !v.InCodeCache(desc.End-1) || desc.Start > desc.End {
				continue
			}
			if lists++; v.hasCallStub(start + at) {
				return start + at
			}
		}
	}
	return 0
}

func (v *VM) hasCallStub(list uint64) bool {
	stubs, _ := v.Stubs(list)
	return slices.ContainsFunc(stubs, func(s Stub) bool { return s.Name == "call_stub" && s.Contains(v.CallStubReturn) })
}
