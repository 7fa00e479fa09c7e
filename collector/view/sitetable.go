package view

import (
	"slices"
	"unsafe"

	"github.com/proffs/proffs/collector/internal/running"
	"github.com/proffs/proffs/collector/internal/store"
)

// siteTable is the sites of a series' first locations. It is kept among the running sums, as making it would be much of a
// second read.
type siteTable struct {
	sites   []site
	inlined []frameCode
	methods int // which the ids of the markers follow
}

func (t siteTable) Bytes() int {
	return len(t.sites)*int(unsafe.Sizeof(site{})) + cap(t.inlined)*int(unsafe.Sizeof(frameCode(0)))
}

// fillSites makes the sites of all locations, from those of an earlier snapshot if it can.
func (f *frames) fillSites() {
	if f.live == nil || len(f.inlined) > 1 { // the sites that have been given out must keep their inlined frames
		f.extendSites(0)
		return
	}
	series, selection := f.live.Series, running.Selection{Inline: f.Inline, HideKernel: f.hideKernel}
	t, _, found := running.Find[siteTable](series.Sums, selection, series.Rows)
	if !found || len(t.sites) > f.Locations.Len() || t.methods > f.Methods.Len() {
		t = siteTable{inlined: f.inlined}
	}
	if f.sites, f.inlined = t.sites, slices.Clip(t.inlined); len(t.sites) < f.Locations.Len() || t.methods < f.Methods.Len() {
		f.extendSites(t.methods)
	}
	const share = 4 // of the sums' memory, so that it seldom takes the place of those that save far more
	if t = (siteTable{f.sites, f.inlined, f.Methods.Len()}); t.Bytes() <= f.live.SumBytes()/share {
		running.Keep(series.Sums, selection, series.Rows, t, f.live.SumBytes())
	}
}

// extendSites copies the sites that were made when there were so many methods, and adds the rest.
func (f *frames) extendSites(methods int) {
	known, all := len(f.sites), f.Locations.Len()
	f.sites, f.inlined = extended(f.sites, all), slices.Grow(f.inlined, max(min(2*(f.Frames.Len()-all), all-known), 0))
	for i, s := range f.sites[:known] {
		if marker := int(s.innermost.method()) - methods; marker >= 0 {
			f.sites[i].innermost = codeOf(f.marker(marker).method(), s.innermost.tier())
		}
	}
	for id := store.LocationID(known); int(id) < all; id++ { // in order, which is far quicker than each on its first use
		f.sites[id] = f.newSite(id)
	}
}
