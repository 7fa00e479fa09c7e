package sites

import (
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// Changes hears of names that came late. See resolve.Changes.
type Changes interface {
	Renamed(*Site)
	Replaced(since Time, by map[*Site][]Span)
}

// Registry makes sites, and announces changes to them. Any goroutine may use it.
type Registry struct {
	lastKey atomic.Uint64
	outbox  *outbox.Outbox
	changes Changes // may be nil
}

// NewRegistry returns a Registry that tells changes, unless that is nil, through the outbox.
func NewRegistry(out *outbox.Outbox, changes Changes) *Registry {
	return &Registry{outbox: out, changes: changes}
}

// New returns a site with a new key.
func (r *Registry) New(place *Place, leave steps.Steps) *Site {
	return newSite(r.lastKey.Add(1), place, leave)
}

// Rename gives each site the place at its index.
func (r *Registry) Rename(renamed []*Site, places []*Place) {
	for i, site := range renamed {
		site.place.Store(places[i])
	}
	if r.changes != nil {
		r.outbox.Post(func() {
			for _, site := range renamed {
				r.changes.Renamed(site)
			}
		})
	}
}

// Replace announces that from a time on, the samples of some sites belong to others.
func (r *Registry) Replace(since Time, by map[*Site][]Span) {
	if r.changes != nil {
		r.outbox.Post(func() { r.changes.Replaced(since, by) })
	}
}
