package v8

import "github.com/proffs/proffs/jit/internal/code"

const maxSightings = 1 << 14

// unwalked names the frames that no walker saw, from their slots in the copied stack. By the time that those are read,
// the objects in them may have been moved or freed, and others be in their place. So a function counts only if
//
//   - the frame's code or bytecode was seen to be its own before the sample, and still is; or
//   - both that and the frame's function lead to it, and its script is older than the sample. A program that makes and
//     frees scripts in a loop can get both addresses again, but never a script's id.
type unwalked struct {
	byBytecode map[place]*sighting
	// newest is by the native context of a function, which no two isolates share. Each counts its own scripts.
	newest map[place]*newestScript
}

type sighting struct {
	witness
	span
}

// newestScript is the highest id that has been seen, and the highest before the batch in which that was.
type newestScript struct {
	latest, earlier scriptSighting
	batch           uint64
}

type scriptSighting struct {
	id     int32
	seenAt code.Time
}

func (u *unwalked) bytes() int { return 80 * (len(u.byBytecode) + len(u.newest)) }

// existed notes a script, and reports whether one as new as it had been seen by a time.
func (u *unwalked) existed(realm place, id int32, batch uint64, by code.Time) bool {
	n := u.newest[realm]
	if n == nil {
		if u.newest == nil || len(u.newest) >= maxSightings {
			u.newest = map[place]*newestScript{}
		}
		n = &newestScript{}
		u.newest[realm] = n
	}
	if id > n.latest.id {
		if n.batch != batch {
			n.earlier, n.batch = n.latest, batch
		}
		n.latest = scriptSighting{id, code.Now()}
	}
	return id <= n.latest.id && n.latest.seenAt < by || id <= n.earlier.id && n.earlier.seenAt < by
}

// functionIn reads what is now where a frame's function was, and tells whether its script is older than the sample.
func (s *source) functionIn(f *frame) (now shared, old, ok bool) {
	h := s.heap
	o, ok := h.object(f.function)
	if !ok || o.kind < h.FirstFunctionType || o.kind > h.LastFunctionType {
		return shared{}, false, false
	}
	realm, hasRealm := h.nativeContext(o)
	if o, ok = h.field(o, uint64(h.FunctionShared)); ok {
		now, ok = h.shared(o)
	}
	if !ok || !hasRealm {
		return shared{}, false, false
	}
	return now, s.unwalked.existed(h.place(realm), now.identity.script, h.batch, f.time), true
}

// nativeContext returns the address of a function's, which the map of its context has.
func (h *heap) nativeContext(function heapObject) (uint64, bool) {
	const mapNativeContext = 32
	context, ok := h.field(function, uint64(h.FunctionShared)+8)
	if ok {
		if contextMap, ok := h.word(context.address); ok {
			return h.word(contextMap - 1 + mapNativeContext)
		}
	}
	return 0, false
}

// byBytecode returns the function of an interpreted or a baseline frame, if it can be proved.
func (s *source) byBytecode(f *frame) witness {
	h, u := s.heap, &s.unwalked
	seen := u.byBytecode[h.place(f.bytecode)]
	if seen != nil && !seen.holds(f.time) && !h.isCurrent(seen.span) {
		if now, ok := h.locate(seen.witness); ok && h.hasBytecode(now, f.bytecode) {
			seen.to = h.began
		} else {
			delete(u.byBytecode, h.place(f.bytecode))
			seen = nil
		}
	}
	if seen != nil && seen.holds(f.time) {
		return seen.witness
	}
	now, old, ok := s.functionIn(f)
	if !ok || !h.hasBytecode(now, f.bytecode) {
		return witness{}
	}
	w := witness{s.functionOf(now), now.object.tagged()}
	if w.function != nil && seen == nil {
		if u.byBytecode == nil || len(u.byBytecode) >= maxSightings {
			u.byBytecode = map[place]*sighting{}
		}
		u.byBytecode[h.place(f.bytecode)] = &sighting{w, h.seenNow()}
	}
	if !old {
		return witness{}
	}
	return w
}

func (h *heap) hasBytecode(f shared, tagged uint64) bool {
	bytecode, ok := h.bytecodeOf(f)
	return ok && bytecode.tagged() == tagged
}

// ranUnwalked reports whether a frame ran the optimized code that is now at its PC.
func (s *source) ranUnwalked(f *frame, c *compiled) bool {
	now, old, ok := s.functionIn(f)
	return ok && old && now.identity == c.owner
}

func (s *source) hasOtherFunction(f *frame, c *compiled) bool {
	now, old, ok := s.functionIn(f)
	return ok && old && now.identity != c.owner
}
