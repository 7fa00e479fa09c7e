package v8

import (
	"slices"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/lru"
)

const (
	maxCodeBytes  = 16 << 20 // of all that is kept of one process's code
	compiledBytes = 400
	pageShift     = 12
	maxMisses     = 1024
	foreignFor    = code.Time(time.Second)
)

// compiled is a copy of a piece of code, with its tables.
type compiled struct {
	codeVersion
	text     []byte  // from instructionsBefore before its start
	function witness // that of baseline code is known only once a frame has shown it

	seen span
	now  codeObject // as of the end of that
	// incomplete means that a table could not be read. The code is read again for the next batch.
	incomplete bool

	offsets   offsetMap
	positions positionTable
	calls     []inlinedCall
	exits     deoptExits
	names     map[position]*code.Name
	nameBytes int
}

// span is a time for all of which something is known to have been at its address.
type span struct{ from, to code.Time }

func (s span) holds(t code.Time) bool { return s.from < t && t <= s.to }

// seenNow is for what has just been read. It is known for no sample until it has been seen again.
func (h *heap) seenNow() span { return span{code.Now(), h.began} }

func (h *heap) isCurrent(s span) bool { return s.to == h.began }

func (c *compiled) ran(pc uint64, text instructions) bool {
	return text == instructions(c.text[pc-c.start:])
}

// mayHaveRun is ran, but allows for what V8 does to live code: it updates a pointer, or fills what it has given up with
// breakpoints.
func (c *compiled) mayHaveRun(pc uint64, text instructions) bool {
	const pointerBytes, breakpoint = 8, 0xcc
	first := len(text)
	for i, now := range instructions(c.text[pc-c.start:]) {
		if now != text[i] && now != breakpoint {
			if first = min(first, i); i-first >= pointerBytes {
				return false
			}
		}
	}
	return true
}

// codeCache holds code by address.
type codeCache struct {
	byPage       map[place][]*compiled
	misses       map[place]uint64    // by PC, the batch in which its code could not be read
	foreignUntil map[place]code.Time // by page
	bytes        int
}

// knownCode returns what has been read at a PC of the sampled thread, or nil. It may have been freed since.
func (s *source) knownCode(pc uint64) *compiled {
	for _, c := range s.compiled.byPage[s.heap.place(pc>>pageShift)] {
		if c.holds(pc) {
			return c
		}
	}
	return nil
}

func (c *compiled) bytes() int {
	return compiledBytes + len(c.text) + 8*len(c.offsets) + positionEntryBytes*len(c.positions) + 24*len(c.calls) + 4*len(c.exits.returns) + c.nameBytes
}

// trim drops the code that was seen longest ago. That which other code has replaced leaves the count too.
func (cache *codeCache) trim(limit int) {
	if cache.bytes <= limit {
		return
	}
	var census lru.Census
	var all []*compiled
	var threads []uint64
	for page, list := range cache.byPage {
		for _, c := range list {
			if c.start>>pageShift == page.address {
				census.Add(c.seen.to, c.bytes())
				all, threads = append(all, c), append(threads, page.thread)
			}
		}
	}
	cutoff := census.Cutoff(limit)
	*cache = codeCache{}
	for i, c := range all {
		if c.seen.to > cutoff {
			cache.add(threads[i], c)
		}
	}
}

func (cache *codeCache) add(thread uint64, c *compiled) {
	size := c.bytes()
	if cache.byPage == nil || cache.bytes+size > maxCodeBytes {
		cache.byPage, cache.bytes = map[place][]*compiled{}, 0
	}
	cache.bytes += size
	for page := (place{thread, c.start >> pageShift}); page.address <= (c.start+c.size)>>pageShift; page.address++ {
		others := slices.DeleteFunc(cache.byPage[page], func(old *compiled) bool { return old.holds(c.start) || c.holds(old.start) })
		cache.byPage[page] = append(others, c)
	}
}

func (cache *codeCache) noteMiss(pc place, batch uint64) {
	if cache.misses == nil || len(cache.misses) >= maxMisses {
		cache.misses = map[place]uint64{}
	}
	cache.misses[pc] = batch
}

// stubCode is codeNow for a frame that shows no function. That may be WebAssembly, where each search is long and in vain,
// so after one the page is left alone for a while.
func (s *source) stubCode(f *frame) *compiled {
	cache, page := &s.compiled, s.heap.place(f.pc>>pageShift)
	if s.knownCode(f.pc) == nil && f.time < cache.foreignUntil[page] {
		return nil
	}
	c := s.codeNow(f.pc)
	if c == nil {
		if cache.foreignUntil == nil || len(cache.foreignUntil) >= maxMisses {
			cache.foreignUntil = map[place]code.Time{}
		}
		cache.foreignUntil[page] = f.time + foreignFor
	}
	return c
}

// codeNow returns the code that is at a PC now, which is after the batch's samples were taken; or nil.
func (s *source) codeNow(pc uint64) *compiled {
	h, c := s.heap, s.knownCode(pc)
	var now codeObject
	found := false
	if c != nil {
		if h.isCurrent(c.seen) {
			return c
		}
		now, found = h.codeAt(c.start)
		if found && now.codeVersion == c.codeVersion && !c.incomplete && (c.kind != baselineCode || h.owns(c.function, now)) {
			c.seen.to, c.now = h.began, now
			return c
		}
	}
	if missed, ok := s.compiled.misses[h.place(pc)]; ok && missed == h.batch {
		return nil
	}
	if !found || !now.holds(pc) {
		if now, found = h.findCode(pc); !found {
			s.compiled.noteMiss(h.place(pc), h.batch)
			return nil
		}
	}
	if c = s.readCode(now); c != nil {
		s.compiled.add(uint64(h.thread), c)
	} else {
		s.compiled.noteMiss(h.place(pc), h.batch)
	}
	return c
}

// owns reports whether code is a function's.
func (h *heap) owns(w witness, c codeObject) bool {
	if w.function == nil {
		return false
	} else if c.kind == optimizedCode {
		// An addon may run one isolate after another on a thread. Only addresses tell those apart.
		return w.identity == c.owner && (w.script.address == c.script || w.shared == c.shared.object.tagged())
	}
	f, ok := h.locate(w)
	if !ok || c.kind != baselineCode {
		return false
	}
	bytecode, ok := h.bytecodeOf(f)
	return ok && bytecode == c.data
}

func (s *source) readCode(now codeObject) *compiled {
	h := s.heap
	c := &compiled{codeVersion: now.codeVersion, now: now}
	if !c.readText(h) {
		return nil
	}
	switch c.kind {
	case baselineCode:
		encoded, hasTable := h.bytesIn(now.object, uint64(h.codePositions))
		bytecode, hasBytecode := h.bytes(now.data, h.bytecodeData)
		if c.incomplete = !hasTable || !hasBytecode; !c.incomplete {
			c.offsets = s.offsetsOf(encoded, bytecode)
		}
	case optimizedCode:
		if !s.readOptimized(c) {
			return nil
		}
	}
	// What was read is of one piece of code only if that is still there.
	h.forget()
	if again, ok := h.codeAt(c.start); !ok || again != now {
		return nil
	}
	c.seen = h.seenNow()
	return c
}

func (c *compiled) readText(h *heap) bool {
	if int(c.size) > h.budget {
		return false
	}
	text := make([]byte, int(c.size)+len(instructions{}))
	if !h.read(c.start-instructionsBefore, text) {
		return false
	}
	c.text = text
	return true
}

func (s *source) readOptimized(c *compiled) (ok bool) {
	h := s.heap
	c.function, c.names = witness{s.functionOf(c.now.shared), c.now.shared.object.tagged()}, map[position]*code.Name{}
	encoded, ok := h.bytesIn(c.now.object, uint64(h.codePositions))
	if ok {
		c.positions, ok = parsePositions(encoded, h.flagsInOffsets)
	}
	if ok {
		c.calls, ok = s.inlinedCalls(c.now)
	}
	if ok {
		c.exits, ok = h.deoptExits(c.now)
	}
	if ok && c.maglev {
		ok = s.readMaglev(c)
	}
	return ok && c.function.function != nil
}

// nameInOptimized returns a frame's function and those that are inlined at its PC, or nil if that cannot be told.
func (s *source) nameInOptimized(c *compiled, f *frame) *code.Name {
	offset, ok := c.exits.origin(int32(f.pc-c.start), f.calling)
	innermost := noPosition
	if ok {
		innermost = c.positions.at(offset)
	} else if len(c.calls) > 0 {
		return nil
	}
	if name := c.names[innermost]; name != nil {
		return name
	}
	name, final := &code.Name{Tier: code.Optimized}, true
	add := func(w witness, at position) {
		if w.function != nil {
			final = s.loadLines(w) && final
			name.Frames = append(name.Frames, s.frameAt(w.function, w.placeOf(at)))
		}
	}
	at := innermost
	for limit := len(c.calls); at.inlining() >= 0; {
		if at.inlining() >= limit { // a call's id is above that of the call that it is in, so this ends
			return nil
		}
		limit = at.inlining()
		add(c.calls[limit].callee, at)
		at = c.calls[limit].at
	}
	if add(c.function, at); final {
		c.names[innermost] = name
		s.compiled.grow(c, nameBytes+48*len(name.Frames))
	} else {
		c.incomplete = true
	}
	return name
}

func (cache *codeCache) grow(c *compiled, bytes int) {
	c.nameBytes += bytes
	if cache.bytes += bytes; cache.bytes > maxCodeBytes {
		cache.byPage, cache.bytes = nil, 0
	}
}
