package read

import (
	"cmp"
	"math"
	"time"

	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// Loaded is a series within a window. Its times are Unix nanoseconds.
type Loaded struct {
	store.Snapshot
	Head        *file.Head // of the latest file; nil if none can be read
	Count, Lost uint64     // of all the files that were read, so perhaps of more than the window

	// Taken bounds the steps that were taken whole, which may be more than the window.
	Taken  store.Period
	Folded bool // see merge.Fold
	// Reduced says that finer steps are kept than those that were read, or that all had to be folded further.
	Reduced bool
	Gaps    []Gap
}

// Gap is a file that cannot be read, and whose samples no other has.
type Gap struct {
	store.Period
	Path string
	Why  error
}

// Load returns the samples of a series within a window, in tables of about budget bytes or less, and less again if the
// lease could not have the memory to merge those.
func (p *Past) Load(series file.Series, w Window, budget int, lease *memory.Lease) (*Loaded, error) {
	working := min(merge.FoldFactor*budget, memory.Most(lease)/3*2) // so that small reads can run beside it
	budget = min(budget, working/merge.MergerFactor)
	p.loading.Lock()
	defer p.loading.Unlock()
	w.Period = widen(w.Period, time.Second)
	return again(func() (*Loaded, error) {
		for planner := newPlanner(p.disk, w); ; {
			chosen, err := planner.plan(series, budget)
			if err != nil {
				return nil, err
			}
			l, expected := newLoader(planner, chosen, budget), merge.MergerFactor*chosen.bytes
			if chosen.bytes > budget {
				l.working, expected = working, working
			}
			if err := lease.Expect(expected); err != nil {
				return nil, err
			}
			failed, err := l.addAll(chosen.files)
			memory.Reuse(lease, expected-min(merge.Size(&l.merger.Tables), expected))
			if file.IsUnreadable(err) { // another level may have its samples
				planner.unreadable[failed.Name] = err
				continue
			} else if err != nil {
				return nil, err
			}
			for _, o := range chosen.files {
				p.remember(o.Name, nil)
			}
			for name, why := range planner.unreadable {
				p.remember(name, why)
			}
			return l.finish(chosen), nil
		}
	})
}

// loader merges the files of one plan.
type loader struct {
	Loaded
	*planner
	budget    int
	working   int // the memory in which it must be able to fold
	merger    *merge.Merger
	processes processKeys
	span      store.Period  // of the plan
	step      time.Duration // of all rows, once they have had to be folded
}

func newLoader(p *planner, chosen *plan, budget int) *loader {
	l := &loader{planner: p, budget: budget, working: math.MaxInt, merger: merge.New(), processes: newProcessKeys()}
	l.merger.Quick = chosen.bytes <= budget && !p.ActivityOnly
	var all file.Progress
	for _, o := range chosen.files {
		all.Cover(o.Unix(o.Period).Overlap(widen(p.Period, p.stepOf(o.Level))))
	}
	l.span, l.Taken, l.Runs = all.Period, all.Period, []store.Period{}
	return l
}

func (l *loader) addAll(files []*file.Opened) (failed *file.Opened, err error) {
	for _, o := range files {
		read := o.Samples
		if l.ActivityOnly {
			read = o.Activity
		}
		tables, err := read()
		if err != nil {
			return o, err
		}
		// After this file, a fold might not fit any more.
		if sofar := merge.FoldBytes(&l.merger.Tables); sofar > l.working/3*2 && sofar+merge.FoldBytes(tables) > l.working {
			l.fold()
		}
		if l.add(o, tables); merge.Size(&l.merger.Tables) > l.budget || merge.FoldBytes(&l.merger.Tables) > l.working {
			l.fold()
		}
	}
	return nil, nil
}

func (l *loader) add(o *file.Opened, tables *store.Tables) {
	step := l.stepOf(o.Level)
	steps, offset := widen(l.Period, step), store.Time(o.WallOffset)
	taken := o.Unix(o.Period).Overlap(steps)
	source := l.merger.From(tables)
	source.Adjust = l.processes.adjuster(o.Head, tables)
	var noStack store.StackID
	if l.ActivityOnly {
		noStack = l.merger.OtherStack()
	}
	for _, chunk := range tables.History.Chunks {
		for i := range chunk.Rows {
			row := &chunk.Rows[i]
			switch at := row.Time + offset; {
			case at < steps.From || at >= steps.To:
			case l.ActivityOnly:
				l.merger.Add(source.Activity(row, l.timeOf(max(at, taken.From)), noStack))
			default:
				l.merger.Add(source.Row(row, l.timeOf(max(at, taken.From))))
			}
		}
	}
	if l.ByTime && l.step == 0 {
		l.merger.Seal() // the next file has other times
	}

	for _, run := range o.Runs {
		if run = o.Unix(run).Overlap(taken); run != (store.Period{}) {
			l.Runs = append(l.Runs, run)
		}
	}
	if n := len(l.Coarse); n > 0 && l.Coarse[n-1].Step == step && l.Coarse[n-1].To >= taken.From && l.Coarse[n-1].From <= taken.From {
		l.Coarse[n-1].To = max(l.Coarse[n-1].To, taken.To)
	} else if step > time.Second {
		l.Coarse = append(l.Coarse, store.CoarsePeriod{Period: taken, Step: step})
	}
	l.Head, l.Count, l.Lost = o.Head, l.Count+o.Count, l.Lost+o.Lost
	l.Folded = l.Folded || o.Folded && !l.ActivityOnly
}

func (l *loader) timeOf(t store.Time) store.Time {
	switch {
	case !l.ByTime:
		return l.span.From
	case l.step > 0:
		return max(file.Floor(t, l.step), l.span.From)
	}
	return t
}

func (l *loader) fold() {
	const steps = 200
	for _, l.step = range []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour} {
		if time.Duration(l.span.To-l.span.From)/steps <= l.step {
			break
		}
	}
	var folded bool
	l.merger, folded = l.merger.Fold(l.timeOf, min(l.budget, merge.Size(&l.merger.Tables))/2)
	l.Folded, l.Reduced = l.Folded || folded, true
}

func (l *loader) finish(chosen *plan) *Loaded {
	l.Tables, l.Runs = l.merger.Tables, file.JoinRuns(l.Runs)
	if l.ByTime && l.step > time.Second {
		l.Coarse = append(l.Coarse, store.CoarsePeriod{Period: l.span, Step: l.step})
	}
	for _, f := range chosen.gaps {
		l.Gaps = append(l.Gaps, Gap{periodOf(f), f.Path(), l.unreadable[f.Name]})
	}
	l.Reduced, l.Head = l.Reduced || chosen.reduced, cmp.Or(l.Head, chosen.latest)
	return new(l.Loaded) // without the merger's indexes
}
