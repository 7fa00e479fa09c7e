package generated

import (
	"iter"
	"maps"
	"slices"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
)

const (
	// siteBytes is a Site, its Place and its entry in a map. The frames are the runtime's.
	siteBytes  = 240
	tableBytes = 256
	// minSites is how many of each kind a process may keep in any case. One that is made again is new to the store too.
	minSites = 256
)

func (c *Code) usage() usage {
	pinned := c.runtime.Pinned()
	return usage{c.runtime.Bytes() - pinned + siteBytes*(c.final.Len()+len(c.provisional)) + tableBytes*len(c.tables), pinned}
}

// trim forgets dead code, and all but the most recently used part, from 0 to 1, of what is cached. Sites that await
// their names stay up to spared bytes, as they are all that leads from a late record to its samples.
func (c *Code) trim(part float64, named jit.Time, spared int) {
	keep := func(count int) int { return max(int(part*float64(count)), minSites) }
	finalCount := keep(c.final.Len())
	if names := c.runtime.Trim(part, named); len(names) > 0 {
		dropped := make(map[*jit.Name]bool, len(names))
		for _, name := range names {
			dropped[name] = true
		}
		c.final.Filter(func(key siteKey, _ finalSite) bool { return !dropped[key.name] })
	}
	if part >= 1 {
		return
	}
	c.tables = map[*jit.UnwindTable]*cfi.Table{}
	c.trimFinal(finalCount)
	// A site that has a name stays, or a late record could not correct it.
	before := cutoff(maps.All(c.provisional), max(keep(len(c.provisional)), spared/siteBytes), func(p *provisionalSite) jit.Time { return p.last })
	maps.DeleteFunc(c.provisional, func(_ siteKey, p *provisionalSite) bool { return p.last <= before && sites.Unnamed(p.site.Place()) })
	c.provisional = maps.Collect(maps.All(c.provisional)) // since a map never shrinks
}

func (c *Code) trimFinal(count int) {
	if c.final.Len() > count {
		before := cutoff(c.final.All(), count, func(s finalSite) jit.Time { return s.usedAt })
		c.final.Filter(func(_ siteKey, s finalSite) bool { return s.usedAt > before })
	}
}

// cutoff returns a time after which at most count of some sites were used. The latest are always after it, however many one
// sample has, or they would be made again at once.
func cutoff[V any](all iter.Seq2[siteKey, V], count int, usedAt func(V) jit.Time) jit.Time {
	var times []jit.Time
	for _, site := range all {
		times = append(times, usedAt(site))
	}
	if len(times) <= count {
		return -1
	}
	slices.Sort(times)
	return min(times[len(times)-count-1], times[len(times)-1]-1)
}
