package v8

import (
	"encoding/binary"
)

// codeKind is what generated code is for.
type codeKind uint8

const (
	otherCode      codeKind = iota
	trampolineCode          // a function's own copy of the interpreter's entry, under --interpreted-frames-native-stack
	regexpCode
	baselineCode
	optimizedCode
)

// codeObject is a Code as it is now.
type codeObject struct {
	codeVersion
	object heapObject
	data   heapObject // optimized code's deoptimization data, or baseline code's bytecode
	shared shared     // of optimized code
}

// codeVersion is what stays the same for as long as code stays at its address.
type codeVersion struct {
	start, size  uint64
	kind         codeKind
	maglev       bool
	owner        identity // of optimized code
	script       uint64   // the owner's; if that moves, the code is only read again
	optimization int32    // its serial number
}

func (v codeVersion) holds(pc uint64) bool { return pc-v.start < v.size }

const (
	codeAlignment   = 32
	maxCodeDistance = 1 << 20
	codeStart       = 40 // the address of the instructions, where they are an object of their own
)

// findCode searches back from a PC for the header of its code. V8's own index of code is private C++ data.
func (h *heap) findCode(pc uint64) (codeObject, bool) {
	const pageBytes = 4096
	var page [pageBytes]byte
	first := pc&^(codeAlignment-1) - h.headerBytes
	for at := first; first-at < maxCodeDistance; at -= codeAlignment {
		if (at == first || at%pageBytes >= pageBytes-codeAlignment) && !h.read(at&^(pageBytes-1), page[:]) {
			break
		}
		if word := binary.LittleEndian.Uint64(page[at%pageBytes:]); isObject(word) {
			if kind, ok := h.typeOfMap(word); ok && kind == h.headerType {
				c, ok := h.codeAt(at + h.headerBytes)
				return c, ok && c.holds(pc)
			}
		}
	}
	return codeObject{}, false
}

// codeAt reads the code whose instructions start at an address.
func (h *heap) codeAt(start uint64) (codeObject, bool) {
	o, ok := h.object(start - h.headerBytes + 1)
	if !ok || o.kind != h.headerType || o.address != start-h.headerBytes {
		return codeObject{}, false
	}
	if o.kind != h.codeType {
		if o, ok = h.typedField(o, wrapped, h.codeType); !ok {
			return codeObject{}, false
		} else if claimed, ok := h.word(o.address + codeStart); !ok || claimed != start {
			return codeObject{}, false
		}
	}
	flags, hasFlags := h.uint32(o, h.codeFlags)
	size, hasSize := h.uint32(o, h.codeBytes)
	c := codeObject{codeVersion: codeVersion{start: start, size: uint64(size)}, object: o}
	ok = hasFlags && hasSize && size <= maxTableBytes
	switch kind := flags & 15; {
	case !ok:
	case kind == h.regexpKind-1:
		c.kind = trampolineCode
	case kind == h.regexpKind:
		c.kind = regexpCode
	case kind == h.baselineKind:
		c.kind = baselineCode
		if c.data, ok = h.field(o, uint64(h.codeData)); ok && c.data.kind == h.interpreterDataType {
			c.data, ok = h.field(c.data, wrapped)
		}
		ok = ok && c.data.kind == h.BytecodeType
	case kind > h.baselineKind:
		c.kind, c.maglev = optimizedCode, h.hasMaglev && kind == h.baselineKind+1
		ok = h.readOwner(&c)
	}
	return c, ok
}

func (h *heap) readOwner(c *codeObject) (ok bool) {
	if c.data, ok = h.field(c.object, uint64(h.codeData)); !ok {
		return false
	}
	owner, ok := h.objectAt(c.data, h.deoptShared)
	if ok {
		c.shared, ok = h.shared(owner)
	}
	if ok {
		c.owner, c.script = c.shared.identity, c.shared.script.tagged()
		c.optimization, ok = h.smiAt(c.data, h.deoptShared-1)
	}
	return ok
}

// inlinedCall is where a function was inlined.
type inlinedCall struct {
	at     position
	callee witness
}

// maxInlinings is far more than V8's budgets allow.
const maxInlinings = 4096

// inlinedCalls returns those of optimized code, by inlining id.
func (s *source) inlinedCalls(c codeObject) (calls []inlinedCall, ok bool) {
	const entryBytes = 16 // a position, and an index in the literals or -1 for the function itself
	h := s.heap
	at, hasTable := h.element(c.data, h.deoptShared+1)
	encoded, read := h.bytesIn(c.data, at)
	literals, hasLiterals := h.objectAt(c.data, h.deoptLiterals)
	if !hasTable || !read || !hasLiterals || len(encoded) > maxInlinings*entryBytes {
		return nil, false
	}
	for ; len(encoded) >= entryBytes; encoded = encoded[entryBytes:] {
		callee := c.shared
		if index := int32(binary.LittleEndian.Uint32(encoded[8:])); index >= 0 {
			o, _ := h.objectAt(literals, int(index))
			if callee, ok = h.shared(o); !ok && o.kind != h.SharedType {
				return nil, false
			}
		}
		call := inlinedCall{at: position(binary.LittleEndian.Uint64(encoded))}
		if callee.object.address != 0 { // or it is a builtin, which has no script
			if call.callee = (witness{s.functionOf(callee), callee.object.tagged()}); call.callee.function == nil {
				return nil, false
			}
		}
		calls = append(calls, call)
	}
	return calls, true
}

// deoptExits is the end of optimized code. When the code is given up, V8 has each of its calls return to one of these.
type deoptExits struct {
	start   int32
	returns []int32 // the offset to which each one's call would have returned; -1 if it stands for no call
}

const exitBytes = 4

// The words of a deoptimization entry, after its bytecode offset.
const (
	deoptTranslation = 1 + iota
	deoptReturn
	deoptEntryWords
)

func (h *heap) deoptEntry(i int) int { return h.deoptShared + 5 + deoptEntryWords*i }

func (h *heap) deoptExits(c codeObject) (deoptExits, bool) {
	start, hasStart := h.smiAt(c.data, h.deoptShared+2)
	eager, hasEager := h.smiAt(c.data, h.deoptShared+3)
	lazy, hasLazy := h.smiAt(c.data, h.deoptShared+4)
	if !hasStart || !hasEager || !hasLazy || eager < 0 || lazy < 0 || uint64(eager)+uint64(lazy) > c.size/exitBytes {
		return deoptExits{}, false
	}
	exits := deoptExits{start: start, returns: make([]int32, eager+lazy)}
	for i := range exits.returns {
		if exits.returns[i] = -1; i >= int(eager) && !c.maglev {
			var ok bool
			if exits.returns[i], ok = h.smiAt(c.data, h.deoptEntry(i)+deoptReturn); !ok {
				return deoptExits{}, false
			}
		}
	}
	return exits, true
}

// origin returns the offset that tells where a frame is in its source, given that of its PC. In an exit there is none.
func (e deoptExits) origin(offset int32, calling bool) (int32, bool) {
	returnsTo := offset + 1 - e.start
	switch i := int(returnsTo / exitBytes); {
	case len(e.returns) == 0 || returnsTo < 0 || returnsTo == 0 && (!calling || e.returns[0] <= 0):
		return offset, true
	case calling && returnsTo%exitBytes == 0 && i < len(e.returns) && 0 < e.returns[i] && e.returns[i] <= e.start:
		return e.returns[i] - 1, true
	}
	return 0, false
}
