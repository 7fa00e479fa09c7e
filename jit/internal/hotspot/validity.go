package hotspot

import (
	"cmp"
	"math"

	"github.com/proffs/proffs/jit/internal/code"
)

const forever = code.Time(math.MaxInt64)

// interval is when a read of the JVM's memory began and ended.
type interval struct{ began, ended code.Time }

// reading is the state of a count that must change before code or metadata that is in use can be freed and replaced.
type reading struct {
	count        uint64
	neverFreed   bool // nothing of the kind has been freed since the JVM started
	survivesNext bool // for what is in use from now on, the count must go up by two
}

// freeCounter follows such a count; guards.go has them. A generation is a run of readings that found the same one.
type freeCounter struct {
	count        uint64
	generation   uint64    // from 1
	since, until code.Time // it had the count throughout these times
	// safeSince is since, or earlier: nothing that was in use after it has been replaced yet.
	safeSince code.Time
	// survivorsSince is the time of this generation's first reading with survivesNext, or 0.
	survivorsSince code.Time
}

func (c *freeCounter) observe(r reading, when interval) {
	if c.generation == 0 || r.count != c.count {
		c.since, c.safeSince = when.ended, when.ended
		switch {
		case r.neverFreed:
			c.since, c.safeSince = 0, 0
		case r.count == c.count+1 && c.survivorsSince != 0:
			c.safeSince = c.survivorsSince
		}
		c.count, c.generation, c.survivorsSince = r.count, c.generation+1, 0
	}
	if r.survivesNext {
		c.survivorsSince = cmp.Or(c.survivorsSince, when.ended)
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
	*v = validity{from: min(v.from, c.safeSince), until: max(v.until, read.began), generation: c.generation, live: c.isLive(v)}
}

// isLive reports whether an object is known to last for as long as the present generation.
func (c *freeCounter) isLive(v *validity) bool { return v.live && v.generation == c.generation }

// expired reports whether an object must be read again before it can name a sample of time t.
func (c *freeCounter) expired(v *validity, t code.Time) bool {
	if c.isLive(v) {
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
