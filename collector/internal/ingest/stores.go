package ingest

import (
	"iter"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// storeWriter adds samples to stores, with no allocation. It is the store.Stack of the sample in hand.
type storeWriter struct {
	sites  []*resolve.Site
	sample store.Sample
}

func (w *storeWriter) write(e *entry, stack *resolve.Stack) {
	from := &e.from
	w.sites = stack.Sites
	w.sample = store.Sample{
		Time: from.Time, Process: &from.Process.Process, TID: from.TID, CPU: from.CPU, Labels: from.Labels,
		Count: e.weight.Samples, Value: e.weight.Value, Stack: w, Truncated: stack.Truncated,
	}
	e.into.add(from.birth, &w.sample)
	e.into.Stored = true
}

func (w *storeWriter) Len() int { return len(w.sites) }

func (w *storeWriter) Key(i int) store.Key { return store.Key(w.sites[i].Key()) }

func (w *storeWriter) Location(i int) store.Location { return locationOf(w.sites[i]) }

func locationOf(site *resolve.Site) store.Location {
	place := site.Place()
	return store.Location{
		Image: place.Image, BuildID: place.BuildID, Address: place.Address, Tier: place.Tier, Frames: place.Frames, Hint: place.Hint,
		Digest: place.Digest, Function: place.Function,
	}
}

// lateUpdates passes what is learned after a sample was stored to every store. It is the procs.Observer and the
// resolve.Changes.
type lateUpdates struct {
	recordings iter.Seq[*Recording]
	unlabelled *unlabelled
}

func (u lateUpdates) Born(p *store.Process) {
	for r := range u.recordings {
		if r.StoppedAt == 0 { // in a stopped counter, process/PID goes on meaning the process that was sampled
			r.succeed(p)
		}
	}
}

func (u lateUpdates) Changed(p *store.Process) {
	for r := range u.recordings {
		r.update(p)
	}
}

func (u lateUpdates) Renamed(site *resolve.Site) {
	location := locationOf(site)
	for r := range u.recordings {
		r.Rename(store.Key(site.Key()), location)
	}
}

func (u lateUpdates) Replaced(since Time, by map[*resolve.Site][]resolve.Span) {
	u.unlabelled.replace(since, by)
	byKey := make(map[store.Key][]store.Span, len(by))
	for old, spans := range by {
		key := store.Key(old.Key())
		for _, span := range spans {
			byKey[key] = append(byKey[key], store.Span{From: span.From, Key: store.Key(span.Site.Key()), Location: locationOf(span.Site)})
		}
	}
	for r := range u.recordings {
		r.Replace(since, byKey)
	}
}
