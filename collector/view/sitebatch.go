package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// siteBatch is the sites of some segments of a trie that follow each other. They are looked up together, so that the cache
// misses overlap.
type siteBatch struct {
	sites     []site
	locations []store.LocationID
}

// load takes up to so many segments, or fewer if they are long, and returns the first that it has not taken.
func (b *siteBatch) load(t *trie, f *frames, first, most int32) (end int32) {
	const enoughNodes = 4096
	nodes := 0
	for end = first; end < min(first+most, int32(len(t.places))) && nodes < enoughNodes; end++ {
		nodes += t.segments[end].len()
	}
	b.locations, b.sites = slices.Grow(b.locations[:0], nodes)[:nodes], slices.Grow(b.sites[:0], nodes)[:nodes]
	findLocations(t.segments[first:end], &f.Nodes, b.locations)
	f.findSites(b.locations, b.sites)
	return end
}

// findLocations takes the ends of all segments first, as those are the nodes that miss the cache.
func findLocations(segments []segment, nodes *store.Table[store.NodeID, store.Node], locations []store.LocationID) {
	at := 0
	for i := range segments {
		if s := &segments[i]; s.to > 0 {
			locations[at] = nodes.At(s.from).Location
			at += s.len()
			locations[at-1] = nodes.At(s.to - 1).Location
		}
	}
	at = 0
	for i := range segments {
		s := &segments[i]
		for inner := 1; inner < s.len()-1; inner++ {
			locations[at+inner] = nodes.At(s.from + store.NodeID(inner)).Location
		}
		at += s.len()
	}
}

func (f *frames) findSites(locations []store.LocationID, sites []site) {
	if all := f.sites; all != nil {
		for i, id := range locations {
			sites[i] = all[id]
		}
		return
	}
	for i, id := range locations {
		sites[i] = f.site(id)
	}
}
