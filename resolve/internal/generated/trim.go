package generated

import (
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
	return usage{c.runtime.Bytes() - pinned + siteBytes*(len(c.final)+len(c.provisional)) + tableBytes*len(c.tables), pinned}
}

// trim forgets dead code, and all but the most recently used part, from 0 to 1, of what is cached. Sites that await
// their names stay up to spared bytes, as they are all that leads from a late record to its samples.
func (c *Code) trim(part float64, named jit.Time, spared int) {
	keep := func(count int) int { return max(int(part*float64(count)), minSites) }
	finalCount := keep(len(c.final))
	if names := c.runtime.Trim(part, named); len(names) > 0 {
		dropped := make(map[*jit.Name]bool, len(names))
		for _, name := range names {
			dropped[name] = true
		}
		c.final = filtered(c.final, func(key siteKey, _ finalSite) bool { return !dropped[key.name] })
	}
	if part >= 1 {
		return
	}
	c.tables = map[*jit.UnwindTable]*cfi.Table{}
	c.trimFinal(finalCount)
	// A site that has a name stays, or a late record could not correct it.
	before := cutoff(c.provisional, max(keep(len(c.provisional)), spared/siteBytes), func(p *provisionalSite) jit.Time { return p.last })
	c.provisional = filtered(c.provisional, func(_ siteKey, p *provisionalSite) bool { return p.last > before || !sites.Unnamed(p.site.Place()) })
}

func (c *Code) trimFinal(count int) {
	if len(c.final) > count {
		before := cutoff(c.final, count, func(s finalSite) jit.Time { return s.usedAt })
		c.final = filtered(c.final, func(_ siteKey, s finalSite) bool { return s.usedAt > before })
	}
}

// cutoff returns a time after which at most count of some sites were used. The latest are always after it, however many one
// sample has, or they would be made again at once.
func cutoff[V any](all map[siteKey]V, count int, usedAt func(V) jit.Time) jit.Time {
	if len(all) <= count {
		return -1
	}
	times := make([]jit.Time, 0, len(all))
	for _, site := range all {
		times = append(times, usedAt(site))
	}
	slices.Sort(times)
	return min(times[len(times)-count-1], times[len(times)-1]-1)
}

// filtered returns a new map, since one never shrinks.
func filtered[V any](m map[siteKey]V, keep func(siteKey, V) bool) map[siteKey]V {
	maps.DeleteFunc(m, func(key siteKey, value V) bool { return !keep(key, value) })
	kept := make(map[siteKey]V, len(m))
	maps.Copy(kept, m)
	return kept
}
