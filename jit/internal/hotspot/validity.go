package hotspot

import (
	"cmp"
	"math"

	"github.com/proffs/proffs/jit/internal/code"
)

const forever = code.Time(math.MaxInt64)

// interval is when a read of the JVM's memory began and ended.
type interval struct{ began, ended code.Time }

// freeCounter follows a counter in the JVM that must change before code or metadata that is in use can be freed and
// replaced. counters.go lists them. A generation is a run of reads that found the same value.
type freeCounter struct {
	address uint64 // 0 if the counter cannot be read or relied on; then each read starts a generation
	shift   uint8  // how many of its low bits do not matter
	initial uint64 // its shifted value before anything has been freed

	value        uint64
	generation   uint64    // from 1
	since, until code.Time // the counter had the value throughout these times
	// safeSince is since, or earlier: nothing that was in use after it has been freed yet.
	safeSince code.Time
	// idleAt is when JDK 17's sweeper was first seen between two sweeps in this generation, or 0.
	idleAt code.Time
}

// sawIdle notes that no sweep was running at t, so that what is in use from then on survives the next sweep too.
func (c *freeCounter) sawIdle(t code.Time) { c.idleAt = cmp.Or(c.idleAt, t) }

// observe takes a new reading of the counter.
func (c *freeCounter) observe(counter uint64, when interval) {
	if value := counter >> c.shift; c.address == 0 || c.generation == 0 || value != c.value {
		c.since, c.safeSince = when.ended, when.ended
		switch {
		case c.address == 0:
		case value == c.initial:
			c.since, c.safeSince = 0, 0
		case value == c.value+1 && c.idleAt != 0:
			c.safeSince = c.idleAt
		}
		c.value, c.generation, c.idleAt = value, c.generation+1, 0
	}
	c.until = when.began
}

// validity says that whatever was in use at some address, at any time in [from, until], was the cached blob or method.
//
// There are two proofs. An object that was read before a time and again after it was there in between. And an object
// read in some generation is whatever was in use there earlier in that generation, since that cannot have been freed.
type validity struct {
	from, until code.Time
	generation  uint64 // that of the latest read
	// live means that a sample showed the object in use in that generation, so that it lasts as long as the generation
	// does. Being read is not enough: it may have been dead already, and only waiting to be swept.
	live bool
}

// newValidity is the validity of an object just read. The counter must have been observed since.
func (c *freeCounter) newValidity(read interval) validity {
	return validity{from: min(read.ended, c.safeSince), until: read.began, generation: c.generation}
}

// extend lengthens the validity of an object just found unchanged. The counter must have been observed since.
func (c *freeCounter) extend(v *validity, read interval) {
	*v = validity{from: min(v.from, c.safeSince), until: max(v.until, read.began), generation: c.generation, live: v.live && v.generation == c.generation}
}

// expired reports whether an object must be read again before it can name a sample of time t.
func (c *freeCounter) expired(v *validity, t code.Time) bool {
	if v.live && v.generation == c.generation {
		v.until = max(v.until, c.until)
	}
	return t > v.until
}

// confirm reports whether the validity covers t, a time at which the address was on a stack. If so it may mark the
// object live.
func (c *freeCounter) confirm(v *validity, t code.Time) bool {
	if t < v.from || c.expired(v, t) {
		return false
	}
	v.live = v.live || v.generation == c.generation && t >= c.since
	return true
}
