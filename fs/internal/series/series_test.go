package series

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/testdata/fake"
)

func runsOf(bounds ...float64) (runs Runs) {
	for pair := range slices.Chunk(bounds, 2) {
		runs = append(runs, view.Period{From: time.UnixMilli(int64(pair[0] * 1000)), To: time.UnixMilli(int64(pair[1] * 1000))})
	}
	return runs
}

func describe(steps []Step) (text string) {
	for _, s := range steps {
		text += fmt.Sprintf("%d-%d:%g ", s.From, s.To, s.Seconds)
	}
	return text
}

func TestStepsHaveOnlyTheTimeThatTheCounterRan(t *testing.T) {
	runs := runsOf(12.5, 31, 25, 28, 64, 70) // the clock was set back once
	if got, want := describe(Grid{Length: 10}.Steps(runs)), "10-20:7.5 20-30:13 30-40:1 60-70:6 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := runs.Gaps(), runsOf(31, 64); !slices.Equal(got, want) {
		t.Errorf("the gaps are %v, want %v", got, want)
	}
}

func TestFinestFollowsTheResolution(t *testing.T) {
	resolution := func(p view.Period) time.Duration {
		if p.From.Unix() < hour {
			return time.Hour
		} else if p.From.Unix() < hour+2*minute {
			return time.Minute
		}
		return time.Second
	}
	runs := runsOf(600, hour+2*minute+2)
	steps, _ := Finest(runs, resolution, 10_000)
	if got, want := describe(steps), "0-3600:3000 3600-3660:60 3660-3720:60 3720-3721:1 3721-3722:1 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, ok := Finest(runs, resolution, 3); ok {
		t.Error("there is no limit")
	}
}

// load returns steps of samples at 100 Hz, each of the value 1, for so many CPUs in use at each second.
func load(seed uint64, length int64, runs Runs, cpus func(second float64) float64) []Step {
	random, steps := rand.New(rand.NewPCG(seed, 1)), Grid{Length: length}.Steps(runs)
	for i, s := range steps {
		n := fake.Poisson(random, 100*s.Seconds*cpus(float64(s.From)))
		steps[i].Weight = view.Weight{Samples: n, Value: n}
	}
	return steps
}

func swing(phase, second float64) float64 { return 4 + 3*math.Sin(2*math.Pi*second/day+phase) }

func TestOrdinaryLoadsHaveNoSpike(t *testing.T) {
	for seed := range uint64(4) {
		for name, cpus := range map[string]func(float64) float64{
			"steady":      func(float64) float64 { return 2 },
			"light":       func(float64) float64 { return 0.01 * float64(1+seed*seed) },
			"nearly idle": func(float64) float64 { return 0.0001 },
			"swinging":    func(second float64) float64 { return swing(float64(seed)*math.Pi/2, second) },
		} {
			length, runs := int64(1), runsOf(0.99, 30_000.01, 52_000.98, day+0.01)
			if seed%2 == 1 && name == "swinging" {
				length = []int64{minute, hour}[seed/2]
			}
			for _, least := range []float64{0, 10} {
				if found := Spikes(load(seed, length, runs, cpus), least); len(found) > 0 {
					t.Errorf("%s, seed %d: %d spikes, such as %+v", name, seed, len(found), found[0])
				}
			}
		}
	}
}

func TestSpikesAreWholeAndInOrder(t *testing.T) {
	found := Spikes(load(1, 1, runsOf(0, day), func(second float64) float64 {
		switch {
		case second >= 60_000 && second < 63_600 && second != 61_000, second >= 100 && second < 105:
			return 12
		case second >= 70_000 && second < 70_005: // lower than the day's ordinary peak
			return 5
		}
		return swing(0, second)
	}), 10)
	var steps []Step
	for _, spike := range found {
		steps = append(steps, spike.Step)
	}
	if got, want := describe(steps), "60000-63600:3600 100-105:5 70000-70005:5 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChanceSeldomScores(t *testing.T) {
	const rows = 5000
	random := rand.New(rand.NewPCG(1, 1))
	for _, ratio := range []float64{1, 10, 300} {
		for _, mean := range []float64{0.01, 0.3, 2, 4, 20, 5000} {
			high := 0
			for range rows {
				if math.Abs(Z(Count{float64(fake.Poisson(random, mean)), 1}, Count{float64(fake.Poisson(random, mean*ratio)), ratio})) >= 3 {
					high++
				}
			}
			if high > rows/100 {
				t.Errorf("%g samples against %g times the exposure: %d of %d rows score", mean, ratio, high, rows)
			}
		}
	}
}
