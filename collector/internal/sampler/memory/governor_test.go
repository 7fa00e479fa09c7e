package memory

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// program allocates and frees blocks. Its times are for each block, in nanoseconds.
type program struct {
	own      float64
	pace     float64 // the least between blocks
	threads  float64
	isHeap   bool
	percent  int64
	accuracy float64 // of the estimate; 0 if it is swamped
	givesUp  bool
}

const mallocCost, freeCost = 1800, 1000

// run plays a program under a governor that believes the probes to cost a tenth less than they do.
func (p program) run(length time.Duration) (g governor, blocks, estimate, overhead float64, ok bool) {
	g, random := newGovernor(p.percent), rand.New(rand.NewPCG(1, 2))
	var total usage
	play := func(wall time.Duration, attached bool) bool {
		cost := map[bool]float64{true: mallocCost}[attached] + map[bool]float64{true: freeCost}[p.isHeap]
		n := p.threads * float64(wall) / max(p.own+cost, p.pace)
		u := usage{wall: wall, cpu: time.Duration(n * (p.own + cost)), probes: time.Duration(0.9 * n * cost)}
		if p.isHeap {
			u.frees = uint64(n)
		}
		blocks, estimate, total = blocks+n, estimate+n*g.scale, total.plus(u)
		return g.step(u)
	}
	for ok = true; ok && total.wall < length; {
		if ok = play(shortPause+time.Duration(random.IntN(10e6)), g.scale != 0); g.isDue() {
			play(5*time.Millisecond, true)
			g.open()
		}
	}
	return g, blocks, estimate, 100 * total.overhead() / 0.9, ok
}

func TestGovernorKeepsTheLimitAndTheTotal(t *testing.T) {
	for name, p := range map[string]program{
		"light":                  {own: 50_000, threads: 1, percent: 20, accuracy: 1e-9},
		"no limit":               {own: 20, threads: 4, percent: 100, isHeap: true, accuracy: 1e-9},
		"busy":                   {own: 3000, threads: 1, percent: 20, accuracy: 0.1},
		"busy, in many threads":  {own: 3000, threads: 16, percent: 20, accuracy: 0.1},
		"just over":              {own: 5500, threads: 1, percent: 20, accuracy: 0.1},
		"paced":                  {own: 300, pace: 6000, threads: 1, percent: 20, accuracy: 0.1},
		"a tight loop":           {own: 20, threads: 1, percent: 20},
		"heap, paced":            {own: 100, pace: 10_000, threads: 1, percent: 20, isHeap: true, accuracy: 0.03},
		"heap, busy":             {own: 8000, threads: 2, percent: 20, isHeap: true, accuracy: 0.03},
		"heap, a tight loop":     {own: 20, threads: 1, percent: 20, isHeap: true, givesUp: true},
		"heap, frees at the cap": {own: 4500, threads: 1, percent: 20, isHeap: true, givesUp: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, blocks, estimate, overhead, ok := p.run(time.Minute)
			if ok == p.givesUp {
				t.Fatalf("it goes on: %v", ok)
			} else if !ok {
				return
			}
			if overhead > float64(p.percent) {
				t.Errorf("the overhead is %.1f%%", overhead)
			}
			if g.swamped != (p.accuracy == 0) || !g.swamped && math.Abs(estimate/blocks-1) > p.accuracy {
				t.Errorf("the estimate is %.3f of the truth, and swamped is %v", estimate/blocks, g.swamped)
			}
		})
	}
}

func TestGovernorWatchesAllAgainAfterABusySpell(t *testing.T) {
	g, _, _, _, _ := program{own: 1000, threads: 1, percent: 20}.run(5 * time.Second)
	for range 1000 {
		if g.step(usage{wall: shortPause, cpu: shortPause}); g.isDue() {
			g.open()
		}
	}
	if g.scale != 1 || g.rationed {
		t.Errorf("%+v", g)
	}
}
