package vm

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrDebugInfo means that a blob was read whole, and made no sense.
var ErrDebugInfo = errors.New("the debug information of a compiled method is damaged")

// Scope is a ScopeDesc: one of the methods, inlined or not, that are active at an instruction.
type Scope struct {
	Method uint64 // the address of its Method
	BCI    int32  // the index of the bytecode; negative at the entry
}

type debugLayout struct {
	size           int
	offset, scopes field
}

func newDebugLayout(t *tables) debugLayout {
	l := debugLayout{size: t.size("PcDesc")}
	l.offset, l.scopes = t.field(&l.size, "PcDesc::_pc_offset"), t.field(&l.size, "PcDesc::_scope_decode_offset")
	return l
}

// PCInfo is what a blob's debug information says about one of its addresses.
type PCInfo struct {
	// Described means that a PcDesc has exactly this address, as it has for every call that may run Java code.
	Described bool
	// Scopes is innermost first, and empty where they are not known.
	Scopes []Scope
	// Code is the instructions that were asked for. It is good until the next call to the VM.
	Code []byte
}

// Describe reads the debug information at an address of a blob, and a range of its code. It fails with ErrNoBlob if the
// blob was freed meanwhile. If interrupted is set, pc is the next instruction to run and not a return address.
func (v *VM) Describe(b *Blob, pc uint64, interrupted bool, code Range) (PCInfo, error) {
	const maxPart = 8 << 20
	if max(b.pcDescs.Size(), b.scopes.Size(), b.methods.Size()) > maxPart {
		return PCInfo{}, ErrDebugInfo
	}
	buffer := v.buffer(int(code.Size()+b.pcDescs.Size()+b.scopes.Size()+b.methods.Size()) + v.HeaderSize())
	take := func(r Range) remote.Span {
		span := remote.Span{Address: r.Start, Into: buffer[:r.Size()]}
		buffer = buffer[r.Size():]
		return span
	}
	instructions, pcDescs, scopes, methods := take(code), take(b.pcDescs), take(b.scopes), take(b.methods)
	header := v.Header(b, buffer)
	read := func(spans ...remote.Span) error {
		if err := v.memory.Read(append(spans, header)...); err != nil {
			return err
		}
		if !v.Unchanged(b, header) {
			return ErrNoBlob
		}
		return nil
	}

	// A return address nearly always has scopes, and an interrupted instruction seldom.
	covered := interrupted && v.EveryPCDescribed
	eager := !interrupted || covered
	var err error
	if eager {
		err = read(instructions, methods, scopes, pcDescs) // as they lie up to JDK 22
	} else {
		err = read(instructions, pcDescs)
	}
	if err != nil {
		return PCInfo{}, err
	}
	info := PCInfo{Code: instructions.Into}
	var innermost uint64
	innermost, info.Described = v.debug.find(pcDescs.Into, int64(pc-b.Code.Start), covered)
	if innermost == 0 {
		return info, nil
	}
	if !eager {
		if err := read(methods, scopes); err != nil {
			return PCInfo{}, err
		}
	}
	info.Scopes, err = decodeScopes(scopes.Into, methods.Into, innermost, v.Version.Major)
	return info, err
}

// find returns the offset of the innermost scope at a code offset, or 0. A PcDesc has the address after the
// instructions that it describes. So the next one applies if PcDescs cover all instructions, and otherwise only an
// exact match does.
func (l *debugLayout) find(pcDescs []byte, offset int64, covered bool) (scope uint64, exact bool) {
	count := len(pcDescs) / l.size
	at := func(i int) []byte { return pcDescs[i*l.size:] }
	i := sort.Search(count, func(i int) bool { return l.offset.signedIn(at(i)) >= offset })
	exact = i < count && l.offset.signedIn(at(i)) == offset
	if covered && exact {
		i++
	}
	if i < count && (covered || exact) {
		scope = l.scopes.in(at(i))
	}
	return scope, exact
}

// decodeScopes follows a chain of scopes, each of which starts with its caller's offset, its method's index from 1 and
// its bytecode index plus 1.
func decodeScopes(data, methods []byte, at uint64, major int) ([]Scope, error) {
	const maxInlining = 256
	var scopes []Scope
	for at != 0 {
		if at >= uint64(len(data)) || len(scopes) == maxInlining {
			return nil, ErrDebugInfo
		}
		s := newStream(data[at:], major)
		caller, method, bci := s.unsigned(), uint64(s.unsigned()), s.unsigned()
		if s.short || method == 0 || method > uint64(len(methods)/8) {
			return nil, ErrDebugInfo
		}
		scopes = append(scopes, Scope{binary.LittleEndian.Uint64(methods[8*(method-1):]), int32(bci) - 1})
		at = uint64(caller)
	}
	return scopes, nil
}
