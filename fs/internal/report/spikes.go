package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/text"
)

const (
	mostSpikes     = 20
	mostSpikeLoads = 10 // of the past's stacks
	mostSpikeSteps = 1 << 20
	leastSpikeCPUs = 0.1 // so that an idle machine's chores are no spikes
)

func spikes(q *query) (text.Table, error) {
	runs, unit := q.timedRuns(), q.rateUnit()
	steps, notes := q.spikeSteps(runs)
	var least float64
	if q.isClock() {
		least = leastSpikeCPUs * unit.value
	}
	found := series.Spikes(steps, least)
	q.showsNames = false // most hints are about code that is in no spike
	table := text.Table{
		Notes:    slices.Concat(q.notes(), notes, q.gapNotes(runs)),
		Columns:  []text.Column{number("rate"), number("usual"), number("seconds"), text.Name("time"), text.Name("program"), text.Name("method")},
		Weighted: true,
	}
	if len(found) == 0 && q.summary.Samples > 0 {
		table.Notes = append(table.Notes, "no stretch is far above the usual rate; the file activity shows the rate, and process/NAME/spikes looks at one program")
	} else if len(found) > mostSpikes {
		table.Notes = append(table.Notes, fmt.Sprintf("these are the largest %d of %d spikes; a shorter time shows others", mostSpikes, len(found)))
	}
	for i, spike := range found[:min(len(found), mostSpikes)] {
		program := grewMost(q.view, runs, spike.Period(), view.View.ProgramSteps)
		method, note := noName, fmt.Sprintf("only the first %d rows have a method; for another, read time/TIME/methods", mostSpikeLoads)
		if !q.brief || i < mostSpikeLoads {
			method, note = q.spikeMethod(runs, spike.Period(), program)
		}
		if note == "" && method == view.UnknownName {
			note = "time/TIME/methods says why a method is [unknown]"
		}
		if note != "" {
			table.Notes = appendNew(table.Notes, note)
		}
		seconds := strconv.FormatFloat(math.Round(100*spike.Seconds)/100, 'f', -1, 64)
		r := row{Weight: q.during(spike.Weight, spike.Seconds), cells: []string{q.clockRange(spike.Period()), program, method}, path: q.atSeconds(spike.From, spike.To)}
		table.Rows.Add(r.line(unit.format(spike.Rate()), unit.format(spike.Usual()), seconds))
	}
	return table, nil
}

// spikeSteps returns the view's weight in the steps of step/, or else in the finest that each stretch has.
func (q *query) spikeSteps(runs series.Runs) (steps []series.Step, notes []string) {
	finest := q.path.stride() == 0
	if finest {
		steps, finest = series.Finest(runs, q.view.Resolution, mostSpikeSteps)
	}
	if !finest {
		var grid series.Grid
		grid, notes = q.grid(runs, mostSpikeSteps, mostSpikeSteps)
		if steps = grid.Steps(runs); q.path.stride() == 0 {
			notes = append(notes, "this long a time is searched in steps of "+length(grid.Length)+"; a shorter one may show briefer spikes")
		}
	}
	for i, weight := range q.view.Steps(series.Starts(steps)) {
		steps[i].Weight = weight
	}
	return steps, notes
}

// spikeMethod returns the method of a program that grew most in a spike. The note, if any, says how far to trust that.
func (q *query) spikeMethod(runs series.Runs, spike view.Period, program string) (method, note string) {
	v := q.view
	if q.brief {
		_, around := surroundings(v, spike)
		s, err := q.part(around)
		if err == nil && s.view.Resolution(spike) > around.To.Sub(spike.To) { // its stacks are too coarse for that to be around it
			_, around = surroundings(s.view, spike)
			s, err = q.part(around)
		}
		if err != nil {
			return view.UnknownName, "the methods of a spike could not be read: " + err.Error()
		}
		v, runs = s.view, s.runs()
		if resolution := v.Resolution(spike); resolution > q.view.Resolution(spike) && resolution > spike.To.Sub(spike.From) {
			note = fmt.Sprintf("some stacks have their times only to %s, so a shorter spike gets the method that grew most in that whole step",
				length(int64(resolution/time.Second)))
		}
	}
	return grewMost(v.Program(func(name string) bool { return name == program }), runs, spike, view.View.MethodSteps), note
}

// surroundings widens a spike to the steps that a view has, and then by the time to compare it with.
func surroundings(v view.View, spike view.Period) (inner, outer view.Period) {
	widen := func(p view.Period) view.Period {
		return series.Grid{Length: int64(v.Resolution(p) / time.Second)}.Widen(p).Period()
	}
	inner = widen(spike)
	margin := min(max(inner.To.Sub(inner.From), time.Minute), 10*time.Minute)
	return inner, widen(view.Period{From: inner.From.Add(-margin), To: inner.To.Add(margin)})
}

// grewMost returns the name whose rate in a spike is furthest above its rate just before and after.
func grewMost(v view.View, runs series.Runs, spike view.Period, rows func(view.View, []int64) []view.StepRow) string {
	const during = 1
	inner, outer := surroundings(v, spike)
	inside := runs.Within(inner).Seconds()
	outside := runs.Within(view.Period{From: outer.From, To: inner.From}).Seconds() + runs.Within(view.Period{From: inner.To, To: outer.To}).Seconds()
	growth, around := map[string]float64{}, map[string]uint64{}
	for _, r := range rows(v.During(outer), []int64{outer.From.Unix(), during: inner.From.Unix(), inner.To.Unix()}) {
		if r.Step == during {
			growth[r.Name] = perSecond(r.Value, inside)
		} else {
			around[r.Name] += r.Value
		}
	}
	if len(growth) == 0 {
		return view.UnknownName
	}
	for name := range growth {
		growth[name] -= perSecond(around[name], outside)
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(growth)), func(a, b string) int { return cmp.Compare(growth[a], growth[b]) })
}
