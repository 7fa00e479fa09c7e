package series

import (
	"slices"
	"sort"
	"time"

	"github.com/proffs/proffs/collector/view"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// Step is a stretch of time in which the counter ran at least for a moment.
type Step struct {
	view.Weight
	From, To int64   // Unix seconds
	Seconds  float64 // for which the counter ran
}

// Rate returns the step's value a second.
func (s Step) Rate() float64 { return float64(s.Value) / s.Seconds }

// Period returns the step's bounds.
func (s Step) Period() view.Period {
	return view.Period{From: time.Unix(s.From, 0), To: time.Unix(s.To, 0)}
}

// Starts returns what a view's Steps asks for.
func Starts(steps []Step) []int64 {
	starts := make([]int64, len(steps))
	for i, s := range steps {
		starts[i] = s.From
	}
	return starts
}

// Grid cuts time into steps of one length.
type Grid struct {
	Length int64 // in seconds
	Offset int64 // of the time zone, so that a day starts at midnight
}

// Floor returns the start of the step that holds a second.
func (g Grid) Floor(second int64) int64 {
	return second - ((second+g.Offset)%g.Length+g.Length)%g.Length
}

// Widen returns the bounds of the steps that a period touches.
func (g Grid) Widen(p view.Period) Step {
	return Step{From: g.Floor(p.From.Unix()), To: g.Floor(p.To.Add(-1).Unix()) + g.Length}
}

// Count returns how many steps a period touches.
func (g Grid) Count(p view.Period) int64 {
	whole := g.Widen(p)
	return (whole.To - whole.From) / g.Length
}

// Round returns the finest grid of a round length, and no finer than this one, that cuts a period into at most so many steps.
func (g Grid) Round(p view.Period, most int64) Grid {
	finest := g.Length
	for _, g.Length = range []int64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day} {
		if g.Length%finest == 0 && g.Count(p) <= most {
			return g
		}
	}
	for g.Count(p) > most {
		g.Length *= 2
	}
	return g
}

// Steps returns those in which the counter ran, with no weights yet.
func (g Grid) Steps(runs Runs) []Step {
	var steps []Step
	for _, run := range runs {
		whole := g.Widen(run)
		if len(steps) > 0 {
			whole.From = max(whole.From, steps[len(steps)-1].To)
		}
		for from := whole.From; from < whole.To; from += g.Length {
			steps = append(steps, Step{From: from, To: from + g.Length})
		}
	}
	return timed(steps, runs)
}

// Finest returns steps that are each as short as the resolution there allows, or false if that takes more than most.
func Finest(runs Runs, resolution func(view.Period) time.Duration, most int) ([]Step, bool) {
	if runs.Seconds() > float64(most)*hour {
		return nil, false
	}
	var steps []Step
	var split func(Step)
	split = func(s Step) {
		length := int64(resolution(s.Period()) / time.Second)
		if length >= s.To-s.From {
			steps = append(steps, Step{From: s.From, To: s.To})
			return
		}
		for from := s.From; from < s.To; from += length {
			if part := (Step{From: from, To: min(from+length, s.To)}); length == 1 {
				steps = append(steps, part)
			} else {
				split(part)
			}
		}
	}
	for _, s := range (Grid{Length: hour}).Steps(runs) {
		if split(s); len(steps) > most {
			return nil, false
		}
	}
	return timed(steps, runs), true
}

// timed sets for how long the counter ran in each step, and drops those in which it did not.
func timed(steps []Step, runs Runs) []Step {
	for _, run := range runs {
		first := sort.Search(len(steps), func(i int) bool { return steps[i].To > run.From.Unix() })
		for i := first; i < len(steps); i++ {
			part := Overlap(run, steps[i].Period())
			if !part.From.Before(part.To) {
				break
			}
			steps[i].Seconds += part.To.Sub(part.From).Seconds()
		}
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return s.Seconds == 0 })
}
