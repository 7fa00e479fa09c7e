package resolve

import (
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/cfi"
)

// maxGeneratedSites bounds one process's cache. Dropping it costs only the renaming of samples taken before.
const maxGeneratedSites = 1 << 16

// generatedCode is the sites of one process's JIT code. Only the process's lane uses it.
type generatedCode struct {
	process   *Process
	runtime   *jit.Process
	space     space
	maps      []jit.Mapping // space, as the runtime takes it
	hint      string
	revisions int // how often late records have replaced sites

	sites       map[generatedKey]*Site
	provisional map[generatedKey]*guess
	tables      map[*jit.UnwindTable]*cfi.Table
	cursor      jit.Cursor
	registers   [cfi.RegCount]uint64
}

type generatedKey struct {
	address uint64
	name    *jit.Name
}

// guess is a site whose name a late record could change, and the times of its samples.
type guess struct {
	site        *Site
	first, last Time
}

func newGeneratedCode(p *Process) *generatedCode {
	return &generatedCode{
		process:     p,
		runtime:     jit.Watch(jit.Target{PID: p.pid, Start: p.start}),
		sites:       map[generatedKey]*Site{},
		provisional: map[generatedKey]*guess{},
		tables:      map[*jit.UnwindTable]*cfi.Table{},
	}
}

func (g *generatedCode) refresh(s space, exited bool) (again time.Duration) {
	if !s.sameAs(g.space) {
		g.space, g.maps = s, s.forJIT()
	}
	late, again := g.runtime.Refresh(g.maps, exited)
	if late {
		g.revise()
	}
	if hint := g.runtime.Report().Hint; hint != g.hint {
		g.hint = hint
		g.process.resolver.post(func() {
			if g.process.OnHint != nil {
				g.process.OnHint(hint)
			}
		})
	}
	return again
}

func (g *generatedCode) bytes() int64 {
	return int64(g.runtime.Bytes() + siteBytes*(len(g.sites)+len(g.provisional)))
}

// revise asks again about every guess, now that more records have come.
func (g *generatedCode) revise() {
	guesses := g.provisional
	g.provisional = map[generatedKey]*guess{}
	type open struct {
		key      generatedKey
		from, to Time
		into     *Span
	}
	var later []open
	replaced := map[*Site][]Span{}
	var since Time
	for key, old := range guesses {
		spans := g.runtime.Names(key.address, old.first, old.last)
		if len(spans) == 0 || (len(spans) == 1 && spans[0].Name == key.name) {
			if len(spans) == 0 || spans[0].Provisional {
				g.provisional[key] = old
			}
			continue
		}
		if len(replaced) == 0 || old.first < since {
			since = old.first
		}
		parts := make([]Span, len(spans))
		for i, span := range spans {
			parts[i].From = span.From
			to := old.last
			if i+1 < len(spans) {
				to = spans[i+1].From - 1
			}
			if part := (generatedKey{key.address, span.Name}); span.Provisional {
				later = append(later, open{part, span.From, to, &parts[i]})
			} else {
				parts[i].Site = g.site(part)
			}
		}
		replaced[old.site] = parts
	}
	// Only now, so that a new guess joins one that was kept and never one that is being replaced.
	for _, o := range later {
		o.into.Site = g.guess(o.key, o.from, o.to)
	}
	if r := g.process.resolver; len(replaced) > 0 {
		g.revisions++
		r.post(func() { r.changes.Replaced(since, replaced) })
	}
}

func (g *generatedCode) site(key generatedKey) *Site {
	site := g.sites[key]
	if site == nil {
		if len(g.sites) >= maxGeneratedSites {
			clear(g.sites)
		}
		site = g.newSite(key)
		g.sites[key] = site
	}
	return site
}

func (g *generatedCode) guess(key generatedKey, from, to Time) *Site {
	known := g.provisional[key]
	if known == nil {
		if len(g.provisional) >= maxGeneratedSites {
			clear(g.provisional)
		}
		known = &guess{g.newSite(key), from, to}
		g.provisional[key] = known
	}
	known.first, known.last = min(known.first, from), max(known.last, to)
	return known.site
}

func (g *generatedCode) newSite(key generatedKey) *Site {
	place := &Place{Image: jitImage, Address: key.address, Tier: TierOf(key.name.Tier), Frames: key.name.Frames, Hint: key.name.Hint}
	if place.nameless() && g.runtime.Report().Source == "none" {
		place.Image = anonImage
	}
	return g.process.resolver.newSite(place, steps{})
}

// TierOf places a runtime's tier among all tiers.
func TierOf(tier jit.Tier) Tier {
	switch tier {
	case jit.Interpreted:
		return Interpreted
	case jit.Baseline:
		return Baseline
	case jit.Optimized:
		return Optimized
	}
	return JIT
}

// visitGenerated pushes a frame of generated code. If its runtime can step over the frame, it moves the registers too.
func (w *walker) visitGenerated(pc uint64) (steps, ending) {
	r, g := w.process.resolver, w.generated
	switch {
	case !r.jitOn.Load():
		return guessedSteps(), w.push(r.pseudo.jitOff)
	case w.process.lane.tooLarge.Load():
		return guessedSteps(), w.push(r.pseudo.jitTooLarge)
	case g == nil && w.patience == makeDo:
		w.push(r.pseudo.jitLate)
		return steps{}, cut
	case g == nil:
		return steps{}, blocked
	}
	cursor := &g.cursor
	*cursor = jit.Cursor{
		Time: w.sample.Time, PC: pc, SP: w.regs.Value[cfi.SP], FP: w.regs.Value[cfi.FP], Exact: w.exact,
		Stack: w.bytes.Bytes, StackBase: w.bytes.Base, Carry: w.carry,
	}
	if w.exact && w.regs.Known != 0 {
		g.registers = w.regs.Value
		cursor.Registers = g.registers[:]
	}
	step := g.runtime.Step(cursor)
	cursor.Stack, w.carry = nil, cursor.Carry

	key := generatedKey{callSite(pc, w.exact), step.Name}
	var site *Site
	if step.Provisional {
		site = g.guess(key, w.sample.Time, w.sample.Time)
	} else {
		site = g.site(key)
	}
	var leave steps
	switch step.Unwind {
	case jit.Stepped:
		if w.regs.Known != 0 {
			w.regs = cfi.Regs{Known: 1<<cfi.PC | 1<<cfi.SP | 1<<cfi.FP}
			w.regs.Value[cfi.PC], w.regs.Value[cfi.SP], w.regs.Value[cfi.FP] = cursor.PC, cursor.SP, cursor.FP
		}
	case jit.ByTable:
		leave = g.stepsByTable(step.Table, key.address)
	case jit.ByFramePointer:
		leave = guessedSteps()
	}
	return leave, w.push(site)
}

func (g *generatedCode) stepsByTable(given *jit.UnwindTable, address uint64) steps {
	table, parsed := g.tables[given]
	if !parsed {
		if len(g.tables) >= maxGeneratedSites {
			clear(g.tables)
		}
		table, _ = cfi.Parse(given.EHFrame, given.Address) // a bad table is as good as none
		g.tables[given] = table
	}
	if table != nil {
		if rule, ok := table.Rule(address); ok {
			return tableSteps(rule)
		}
	}
	return guessedSteps()
}
