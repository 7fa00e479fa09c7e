package collector

import (
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// recording is what a counter has gathered since its last reset. A sample that is still being named holds on to the
// recording that it was taken for, so it cannot show up after a reset.
type recording struct {
	samples          *store.Store
	since            perf.Time
	stoppedAt        perf.Time // 0 while it runs
	wallOffset       int64     // as it was at stoppedAt
	ran, stored      bool
	shed             bool   // the kernel has taken its events from a process that gained privilege
	filled           bool   // a ring may have been full
	taken, throttled uint64 // taken includes those that image= dropped
}

func newRecording() *recording {
	now := perf.Now()
	return &recording{samples: store.New(), since: now, stoppedAt: now, wallOffset: time.Now().UnixNano() - int64(now)}
}

// wallClock relates the clock of samples to the time of day.
type wallClock struct {
	now  func() time.Time
	last int64
}

// offset returns Unix nanoseconds less monotonic ones. It moves only when the time of day jumps, so that a sample
// stays in its second from one read to the next.
func (w *wallClock) offset() int64 {
	const jump = int64(100 * time.Millisecond)
	before := int64(perf.Now())
	wall := w.now().UnixNano()
	after := int64(perf.Now())
	if w.last < wall-after-jump || w.last > wall-before+jump {
		w.last = wall - after
	}
	return w.last
}

// storeAdapter shows a resolved stack to a store.
type storeAdapter struct {
	sites  []*resolve.Site
	sample store.Sample
}

func (a *storeAdapter) Len() int { return len(a.sites) }

func (a *storeAdapter) Key(i int) store.Key { return store.Key(a.sites[i].Key()) }

func (a *storeAdapter) Location(i int) store.Location { return locationOf(a.sites[i]) }

func locationOf(site *resolve.Site) store.Location {
	place := site.Place()
	return store.Location{
		Image: place.Image, BuildID: place.BuildID, Address: place.Address, Tier: place.Tier, Frames: place.Frames, Hint: place.Hint,
	}
}

// stores passes late facts to the stores of all counters.
type stores struct{ *Collector }

// renamable yields the counters' stores, and those that only the export still reads.
func (s stores) renamable(yield func(*store.Store) bool) {
	for _, k := range s.counters {
		if !yield(k.samples) {
			return
		}
	}
	if s.export == nil {
		return
	}
	for _, o := range s.export.outlets {
		if s.hasEnded(o) && !yield(o.recording.samples) {
			return
		}
	}
}

func (s stores) Born(p *store.Process) {
	for _, k := range s.counters {
		if k.running { // the rows of a stopped counter keep their paths
			k.samples.Succeed(p)
		}
	}
}

func (s stores) Changed(p *store.Process) {
	for _, k := range s.counters {
		k.samples.Update(p)
	}
}

func (s stores) Renamed(site *resolve.Site) {
	location := locationOf(site)
	for samples := range s.renamable {
		samples.Rename(store.Key(site.Key()), location)
	}
}

func (s stores) Replaced(since resolve.Time, by map[*resolve.Site][]resolve.Span) {
	byKey := make(map[store.Key][]store.Span, len(by))
	for old, spans := range by {
		for _, span := range spans {
			byKey[store.Key(old.Key())] = append(byKey[store.Key(old.Key())],
				store.Span{From: store.Time(span.From), Key: store.Key(span.Site.Key()), Location: locationOf(span.Site)})
		}
	}
	for samples := range s.renamable {
		samples.Replace(store.Time(since), byKey)
	}
}
