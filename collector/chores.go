package collector

import (
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

const (
	tidyPause  = time.Second
	sweepPause = 10 * time.Second
	// samplePatience is how long a sample may wait for its names when nobody is asking for it.
	samplePatience = perf.Time(20 * time.Second)
	// ownBytes is what the program takes before it holds anything.
	ownBytes = 16 << 20
)

// chores is the loop's periodic work.
type chores struct{ tidiedAt, sweptAt time.Time }

// do runs what is due. mu is held.
func (h *chores) do(c *Collector, now time.Time) {
	if now.Sub(h.tidiedAt) < tidyPause {
		return
	}
	h.tidiedAt = now
	e := &c.engine
	if now.Sub(h.sweptAt) >= sweepPause {
		h.sweptAt = now
		e.table.Sweep()
	}
	e.resolver.Expire(resolve.Time(e.applied - samplePatience))
	e.countOpenWaits(e.applied)
	c.searchWhereDue()
	e.table.Forget(e.applied)
	c.keepWithinMemory()
}

// keepWithinMemory shares the memory setting out. Rings are as they are; symbols get up to a third of the rest; and
// the stores half of what then remains, since the garbage collector and a store's rebuilding need the other half.
func (c *Collector) keepWithinMemory() {
	e := &c.engine
	room := int(c.settings.Memory) - ownBytes
	for _, s := range e.sources {
		room -= s.ringBytes()
	}
	room -= min(e.resolver.Tidy(room/3), room/2)
	for _, k := range c.counters {
		end := k.stoppedAt // a stopped counter keeps the history that it had
		if k.running {
			end = e.applied
		}
		k.samples.Trim(store.Time(end)-store.Time(c.settings.History), room/2/len(c.counters))
	}
}
