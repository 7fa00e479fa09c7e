package series

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A spike is more than this many times the usual rate, by a margin that sampling noise cannot explain.
	spikeFactor, spikeScore = 1.5, 5
	// The usual rate is the median of this many seconds each way. That follows the swing of a day, but not an hour's job.
	usualReach = 2 * hour
	// A dip of so many seconds does not end a spike.
	longestDip = 2
)

// Spike is a stretch far above the usual rate.
type Spike struct {
	Step
	usualValue float64
}

// Usual returns the value a second that is usual around the spike.
func (s Spike) Usual() float64 { return s.usualValue / s.Seconds }

func (s Spike) extra() float64 { return float64(s.Value) - s.usualValue }

func (s *Step) extend(next Step) {
	if s.Seconds == 0 {
		s.From = next.From
	}
	s.To, s.Seconds, s.Samples, s.Value = next.To, s.Seconds+next.Seconds, s.Samples+next.Samples, s.Value+next.Value
}

// Spikes returns the spikes of some steps, that with the most extra value first. A rise of less than least a second is none.
func Spikes(steps []Step, least float64) []Spike {
	var all Step
	for _, s := range steps {
		all.extend(s)
	}
	if all.Samples == 0 {
		return nil
	}
	usual, perSample := usualRates(steps, all.Seconds), float64(all.Value)/float64(all.Samples)
	// Where nothing is usual, one sample in a step must not be infinitely more.
	limit := func(i int) float64 {
		return spikeFactor*usual[i]*steps[i].Seconds + max(least*steps[i].Seconds, perSample)
	}
	high := func(i int) bool { return float64(steps[i].Value) > limit(i) }
	var spikes []Spike
	for first := 0; first < len(steps); first++ {
		if !high(first) {
			continue
		}
		last := first
		for i := first + 1; i < len(steps) && steps[i].From == steps[i-1].To && steps[i].From-steps[last].To <= longestDip; i++ {
			if high(i) {
				last = i
			}
		}
		var spike Spike
		var allowed float64
		for i := first; i <= last; i++ {
			spike.extend(steps[i])
			spike.usualValue += usual[i] * steps[i].Seconds
			if high(i) {
				allowed += limit(i)
			} else { // a dip is no evidence either way
				allowed += float64(steps[i].Value)
			}
		}
		seen := float64(spike.Samples)
		if math.Sqrt(deviance(seen, seen*allowed/float64(spike.Value))) >= spikeScore && spike.extra() > 0 {
			spikes = append(spikes, spike)
		}
		first = last
	}
	slices.SortStableFunc(spikes, func(a, b Spike) int { return cmp.Compare(b.extra(), a.extra()) })
	return spikes
}

// usualRates returns the usual rate at each step. It takes medians of blocks of up to a minute, which is quicker, and
// sees a light load whose single seconds are mostly empty.
func usualRates(steps []Step, seconds float64) []float64 {
	var blocks []Step
	blockOf, length := make([]int32, len(steps)), min(seconds/60, minute)
	for i, s := range steps {
		if i == 0 || blocks[len(blocks)-1].Seconds >= length || s.From != steps[i-1].To {
			blocks = append(blocks, Step{})
		}
		blocks[len(blocks)-1].extend(s)
		blockOf[i] = int32(len(blocks) - 1)
	}
	medians := make([]float64, len(blocks))
	var near window
	from, to := 0, 0
	for i, b := range blocks {
		reach := max(usualReach, 3*(b.To-b.From)) // hours need some neighbours too
		for ; to < len(blocks) && blocks[to].From < b.To+reach; to++ {
			near.add(blocks[to])
		}
		for ; blocks[from].To <= b.From-reach; from++ {
			near.remove(blocks[from])
		}
		medians[i] = near.median()
	}
	usual := make([]float64, len(steps))
	for i := range usual {
		usual[i] = medians[blockOf[i]]
	}
	return usual
}

// window is some blocks, by rate.
type window struct {
	blocks  []Step
	seconds float64
}

func byRate(a, b Step) int {
	return cmp.Or(cmp.Compare(a.Rate(), b.Rate()), cmp.Compare(a.From, b.From))
}

func (w *window) add(b Step) {
	i, _ := slices.BinarySearchFunc(w.blocks, b, byRate)
	w.blocks, w.seconds = slices.Insert(w.blocks, i, b), w.seconds+b.Seconds
}

func (w *window) remove(b Step) {
	i, _ := slices.BinarySearchFunc(w.blocks, b, byRate)
	w.blocks, w.seconds = slices.Delete(w.blocks, i, i+1), w.seconds-b.Seconds
}

// median returns the rate that the counter was at or below for half the time.
func (w *window) median() float64 {
	i := 0
	for passed := w.blocks[0].Seconds; passed < w.seconds/2 && i+1 < len(w.blocks); passed += w.blocks[i].Seconds {
		i++
	}
	return w.blocks[i].Rate()
}
