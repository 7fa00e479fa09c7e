package generated

import (
	"unsafe"

	"github.com/proffs/proffs/internal/flatmap"
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// maxSites bounds each of one process's caches. Dropping one costs only the renaming of samples taken before.
const maxSites = 1 << 16

// Code is the sites of one process's runtime, and its unwind.Runtime. Only the process's worker uses it.
type Code struct {
	registry  *sites.Registry
	runtime   *jit.Process
	revisions int

	final       flatmap.Map[siteKey, finalSite]
	provisional map[siteKey]*provisionalSite
	tables      map[*jit.UnwindTable]*cfi.Table

	cursor  unwind.Cursor
	claimed []*sites.Site // backs the last Claim or Splice
}

type siteKey struct {
	address uint64
	name    *jit.Name
}

// Hash relies on a Name being in the heap, where it does not move.
func (k siteKey) Hash() uint64 { return k.address<<16 ^ uint64(uintptr(unsafe.Pointer(k.name))) }

type finalSite struct {
	site   *sites.Site
	usedAt jit.Time
}

// provisionalSite is a site whose name a late record could change, and the times of its samples.
type provisionalSite struct {
	site        *sites.Site
	first, last jit.Time
}

func newCode(registry *sites.Registry, target jit.Target) *Code {
	return &Code{
		registry:    registry,
		runtime:     jit.Watch(target),
		provisional: map[siteKey]*provisionalSite{},
		tables:      map[*jit.UnwindTable]*cfi.Table{},
	}
}

// Revisions counts how often late records have replaced sites. A walk that spans a change has outdated frames.
func (c *Code) Revisions() int { return c.revisions }

// Cursor implements unwind.Runtime.
func (c *Code) Cursor() *unwind.Cursor { return &c.cursor }

// Step implements unwind.Runtime.
func (c *Code) Step(cursor *jit.Cursor) (site *sites.Site, leave steps.Steps, stepped bool) {
	address := unwind.CallSite(cursor.PC, cursor.Exact)
	step := c.runtime.Step(cursor)
	if key := (siteKey{address, step.Name}); step.Provisional {
		site = c.provisionalSite(key, cursor.Time, cursor.Time)
	} else {
		site = c.site(key, cursor.Time)
	}
	switch step.Unwind {
	case jit.ByTable:
		leave = c.stepsByTable(step.Table, address)
	case jit.ByFramePointer:
		leave = steps.ByFramePointer(arch.Host)
		leave.SwitchesStack = true // it may have moved to another stack to call C, as Erlang's code does
	case jit.Outermost:
		leave.Root = true
	}
	return site, leave, step.Unwind == jit.Stepped
}

// Claim implements unwind.Runtime.
func (c *Code) Claim(cursor *jit.Cursor) (unwind.Claim, bool) {
	address := unwind.CallSite(cursor.PC, cursor.Exact)
	claim, ok := c.runtime.Claim(cursor)
	c.claimed = c.claimed[:0]
	for _, name := range claim.Names {
		c.claimed = append(c.claimed, c.site(siteKey{address, name}, cursor.Time))
	}
	return unwind.Claim{Sites: c.claimed, KeepNative: claim.KeepNative, Stepped: claim.Stepped}, ok
}

// Splice implements unwind.Runtime.
func (c *Code) Splice(stack *jit.NativeStack, native []*sites.Site) (spliced []*sites.Site, whole, ok bool) {
	result, ok := c.runtime.Splice(stack)
	c.claimed = c.claimed[:0]
	for i, frame := range result.Frames {
		switch {
		case frame.Name == nil:
			c.claimed = append(c.claimed, native[frame.Native])
		case i > 0 && frame.Name == result.Frames[i-1].Name:
			c.claimed = append(c.claimed, c.claimed[i-1])
		default:
			c.claimed = append(c.claimed, c.site(siteKey{name: frame.Name}, stack.Innermost.Time))
		}
	}
	return c.claimed, result.Whole, ok
}

// SplicesUnwalked implements unwind.Runtime.
func (c *Code) SplicesUnwalked() bool { return c.runtime.SplicesUnwalked() }

// Prepare implements unwind.Runtime.
func (c *Code) Prepare(innermost *jit.Cursor) { c.runtime.Prepare(innermost) }

func (c *Code) stepsByTable(given *jit.UnwindTable, address uint64) steps.Steps {
	table, parsed := c.tables[given]
	if !parsed {
		if len(c.tables) >= maxSites {
			clear(c.tables)
		}
		table, _ = cfi.Parse(arch.Host, given.EHFrame, given.Address) // a bad table has no rules
		c.tables[given] = table
	}
	if table != nil {
		if rule, ok := table.Rule(address); ok {
			return steps.ByRule(rule)
		}
	}
	return steps.Steps{} // code that comes with a table need not keep a frame pointer
}

// revise asks again about every provisional site, now that more records have come.
func (c *Code) revise() {
	before := c.provisional
	c.provisional = map[siteKey]*provisionalSite{}
	type openSpan struct {
		key      siteKey
		from, to jit.Time
		into     *sites.Span
	}
	var later []openSpan
	replaced := map[*sites.Site][]sites.Span{}
	var since jit.Time
	for key, old := range before {
		spans := c.runtime.Names(key.address, old.first, old.last)
		if len(spans) == 0 || (len(spans) == 1 && spans[0].Name == key.name) {
			if len(spans) == 0 || spans[0].Provisional {
				c.provisional[key] = old
			}
			continue
		}
		if len(replaced) == 0 || old.first < since {
			since = old.first
		}
		parts := make([]sites.Span, len(spans))
		for i, span := range spans {
			parts[i].From = span.From
			to := old.last
			if i+1 < len(spans) {
				to = spans[i+1].From - 1
			}
			if part := (siteKey{key.address, span.Name}); span.Provisional {
				later = append(later, openSpan{part, span.From, to, &parts[i]})
			} else {
				parts[i].Site = c.site(part, to)
			}
		}
		replaced[old.site] = parts
	}
	// This comes last, so that a span shares a provisional site that was kept, and never one that is being replaced.
	for _, o := range later {
		o.into.Site = c.provisionalSite(o.key, o.from, o.to)
	}
	if len(replaced) > 0 {
		c.revisions++
		c.registry.Replace(since, replaced)
	}
}

func (c *Code) site(key siteKey, t jit.Time) *sites.Site {
	if known := c.final.Get(key); known != nil {
		known.usedAt = max(known.usedAt, t)
		return known.site
	}
	if c.final.Len() >= maxSites {
		c.trimFinal(maxSites * 3 / 4)
	}
	site := c.newSite(key)
	c.final.Add(key, finalSite{site, t})
	return site
}

func (c *Code) provisionalSite(key siteKey, from, to jit.Time) *sites.Site {
	known := c.provisional[key]
	if known == nil {
		if len(c.provisional) >= maxSites {
			clear(c.provisional)
		}
		known = &provisionalSite{c.newSite(key), from, to}
		c.provisional[key] = known
	}
	known.first, known.last = min(known.first, from), max(known.last, to)
	return known.site
}

func (c *Code) newSite(key siteKey) *sites.Site {
	name := key.name
	place := &sites.Place{Image: sites.JITImage, Address: key.address, Tier: sites.TierOf(name.Tier), Frames: name.Frames, Hint: name.Hint}
	if name.NoCode {
		place.Image = sites.Unknown
	} else if sites.Unnamed(place) && c.runtime.Report().Source == "none" {
		place.Image = sites.AnonImage
	}
	return c.registry.New(place, steps.Steps{})
}
