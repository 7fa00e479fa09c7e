package v8

import (
	"cmp"
	"fmt"
	"path"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/jitsym"
)

// nameBytes estimates a name with its entries in two maps.
const nameBytes = 200

// identity tells a function from all others that its process has ever had. It does not change when objects move.
type identity struct{ thread, script, literal int32 }

// function is a SharedFunctionInfo.
type function struct {
	identity
	script     script
	name, file string
	start      int32

	positions positionTable // of its bytecode
	hasTable  bool
	triedIn   uint64 // the batch in which its lines could not be read
	byOffset  map[bytecodePlace]*code.Name
	byLine    map[bytecodePlace]*code.Name

	withoutCode *code.Name
}

// bytecodePlace is an offset or a line of an unoptimized function.
type bytecodePlace struct {
	at   int32
	tier code.Tier
}

// idOf is what walker.bpf.c calls a function of the sample in hand. With no walk, it is none of the walker's ids.
func (s *source) idOf(f identity, scriptAddress uint64) uint64 {
	thread := cmp.Or(s.walk.thread, 1<<32|uint64(f.thread))
	return mix(mix(mix(mix(tag, thread), scriptAddress), uint64(uint32(f.script))), uint64(uint32(f.literal)))
}

// mix is that of walker.h.
func mix(hash, word uint64) uint64 {
	hash = (hash ^ word) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

// is allows for a function that has been read twice.
func (f *function) is(other *function) bool {
	return f != nil && f.identity == other.identity && f.script.address == other.script.address
}

func (f *function) bytes() int {
	return (2+len(f.byOffset))*nameBytes + len(f.name) + len(f.file) + len(f.positions)*positionEntryBytes
}

// keep returns the function that is cached for a description.
func (s *source) keep(described *function) *function {
	id := s.idOf(described.identity, described.script.address)
	f := s.functions.Get(id)
	if f == nil {
		f = described
		f.file = cmp.Or(jitsym.ScriptPath(f.file), "[eval]")
		f.byOffset, f.byLine = map[bytecodePlace]*code.Name{}, map[bytecodePlace]*code.Name{}
	}
	s.functions.Put(id, f, f.bytes(), true)
	return f
}

// shared is a SharedFunctionInfo that has a script, as they are now.
type shared struct {
	identity
	object, script heapObject
}

func (h *heap) shared(o heapObject) (shared, bool) {
	if o.kind == h.wrapperType {
		o, _ = h.field(o, wrapped)
	}
	if o.kind != h.SharedType {
		return shared{}, false
	}
	script, ok := h.field(o, uint64(h.SharedScript))
	if ok && script.kind == h.DebugInfoType {
		script, ok = h.field(script, debugInfoScript)
	}
	if !ok || script.kind != h.ScriptType {
		return shared{}, false
	}
	id, hasID := h.smi(script, scriptID)
	literal, hasLiteral := h.uint32(o, h.SharedLiteral)
	return shared{identity{h.thread, id, int32(literal)}, o, script}, hasID && hasLiteral && h.threadLives()
}

func (h *heap) sharedAt(reference uint64) (shared, bool) {
	if o, ok := h.object(reference); ok {
		return h.shared(o)
	}
	return shared{}, false
}

// bytecodeOf returns that of a function that is compiled.
func (h *heap) bytecodeOf(f shared) (heapObject, bool) {
	o, ok := h.field(f.object, sharedData)
	if ok && o.kind == h.codeType {
		o, ok = h.field(o, uint64(h.codeData))
	}
	if ok && o.kind == h.interpreterDataType {
		o, ok = h.field(o, wrapped)
	}
	return o, ok && o.kind == h.BytecodeType
}

// describe reads what walker.bpf.c does.
func (h *heap) describe(of shared) (*function, bool) {
	f := &function{identity: of.identity, script: script{address: of.script.tagged(), thread: of.thread, id: of.identity.script}}
	scope, ok := h.typedField(of.object, h.SharedScope, h.ScopeType)
	if !ok {
		return nil, false
	}
	flags, hasFlags := h.uint32(scope, h.ScopeFlags)
	locals, hasLocals := h.smi(scope, scopeLocalCount)
	if !hasFlags || !hasLocals || locals < 0 {
		return nil, false
	}
	if uint16(flags&15) == h.FunctionScope {
		names := uint64(h.ScopeLocals) + 8*uint64(locals) + 8 // its own, a slot, and the one that V8 has inferred
		if locals < maxInlinedLocals {
			names += 8*uint64(locals) - 8
		}
		var hasStart bool
		f.start, hasStart = h.smi(scope, cmp.Or(uint64(h.ScopeRange), names+24))
		if f.name, ok = h.eitherName(scope, names, names+16); !ok || !hasStart {
			return nil, false
		}
	}
	if flags, ok = h.uint32(of.object, h.SharedLiteral-4); !ok {
		return nil, false
	}
	f.name = cmp.Or(h.initializerName(flags), f.name)
	source, hasSource := h.field(of.script, scriptSource)
	if length, isString := h.stringLength(source); hasSource && isString {
		f.script.sourceLength = length
	}
	var hasLine bool
	f.script.firstLine, hasLine = h.smi(of.script, scriptFirstLine)
	f.file, ok = h.eitherName(of.script, scriptName, uint64(h.ScriptURL))
	return f, ok && hasLine && hasSource
}

// initializerName returns V8's name for the function that sets a class's fields, given its flags; or "" for any other.
// From Node 22 on, such a function holds the name of its class, and would pass for the constructor.
func (l *layout) initializerName(flags uint32) string {
	const kindBits, firstInitializerKind = 31, 24
	switch (flags&kindBits - firstInitializerKind) / l.initializerKinds {
	case 0:
		return "<instance_members_initializer>"
	case 1:
		return "<static_initializer>"
	}
	return ""
}

// functionOf returns nil if it cannot be read.
func (s *source) functionOf(of shared) *function {
	if f := s.functions.Get(s.idOf(of.identity, of.script.tagged())); f != nil {
		return f
	}
	if f, ok := s.heap.describe(of); ok {
		return s.keep(f)
	}
	return nil
}

// witness is a function that a sample is known to have run, and where its SharedFunctionInfo was then.
type witness struct {
	*function
	shared uint64
}

// locate finds a witness's objects, unless they have been moved or freed.
func (h *heap) locate(w witness) (shared, bool) {
	now, ok := h.sharedAt(w.shared)
	return now, ok && now.identity == w.identity
}

// loadLines reports whether the lines of a function's script are known, or never will be.
func (s *source) loadLines(w witness) bool {
	if _, read := s.scripts.ends[w.script]; read || w.script.sourceLength > maxSourceLength {
		return true
	} else if w.triedIn == s.heap.batch {
		return false
	}
	if now, ok := s.heap.locate(w); ok && s.scripts.load(s.heap, w.script, now.script) {
		return true
	}
	w.triedIn = s.heap.batch
	return false
}

// loadPositions reports whether those of a function's bytecode are known.
func (s *source) loadPositions(w witness) bool {
	if w.hasTable || w.triedIn == s.heap.batch {
		return w.hasTable
	}
	h := s.heap
	if now, ok := h.locate(w); ok {
		if bytecode, ok := h.bytecodeOf(now); ok {
			if encoded, ok := h.bytesIn(bytecode, uint64(h.bytecodePositions)); ok {
				w.positions, w.hasTable = parsePositions(encoded, h.flagsInOffsets)
			}
		}
	}
	if s.functions.Grow(len(w.positions) * positionEntryBytes); !w.hasTable {
		w.triedIn = h.batch
	}
	return w.hasTable
}

// placeOf returns where a position is in the function's script, or -1.
func (f *function) placeOf(p position) int32 {
	if p&noPosition != 0 {
		return -1
	}
	return max(p.inScript(), f.start)
}

// frameAt gives a function at a position in its script; -1 is none.
func (s *source) frameAt(f *function, at int32) code.Frame {
	frame := code.Frame{Method: f.name, File: f.file, Line: s.scripts.line(f.script, at)}
	if f.name == "" {
		frame.Method = "(anonymous)@" + path.Base(f.file)
		if line := s.scripts.line(f.script, f.start); line != 0 {
			frame.Method += fmt.Sprint(":", line)
		}
	}
	return frame
}

// noOffset stands for a bytecode offset that is not known. The function's entry has -1.
const noOffset = -2

// nameAtBytecode names an interpreted or a baseline frame.
func (s *source) nameAtBytecode(w witness, tier code.Tier, offset int32) *code.Name {
	if name := w.byOffset[bytecodePlace{offset, tier}]; name != nil {
		return name
	}
	at, final := int32(-1), s.loadLines(w)
	if offset != noOffset {
		if loaded := s.loadPositions(w); loaded || offset < 0 {
			at = w.placeOf(w.positions.at(offset))
		} else {
			final = false
		}
	}
	frame := s.frameAt(w.function, at)
	name := w.byLine[bytecodePlace{frame.Line, tier}]
	if name == nil || name.Frames[0] != frame {
		name = &code.Name{Frames: []code.Frame{frame}, Tier: tier}
		w.byLine[bytecodePlace{frame.Line, tier}] = name
	}
	if final {
		w.byOffset[bytecodePlace{offset, tier}] = name
		s.functions.Grow(nameBytes)
	}
	return name
}
