package memory

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

func poolOf(setting, size int) *Pool {
	p := new(Pool)
	p.SetSetting(setting)
	p.SetOthers(setting - size)
	return p
}

func expecting(bytes int) func(*Lease) error { return func(l *Lease) error { return l.Expect(bytes) } }

// Each piece of work grows in steps, as a comparison does, and some want more than there is.
func TestWorkNeverHasMoreThanThePoolAndAllOfItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 100
		p := poolOf(400, size)
		var (
			workers       sync.WaitGroup
			inUse, shared atomic.Int64
		)
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			workers.Go(func() {
				for range 50 {
					steps := []int{random.IntN(20), random.IntN(20), random.IntN(2) * random.IntN(2) * random.IntN(200)}
					err := p.Run(t.Context(), func(l *Lease) error {
						own := 0
						defer func() { inUse.Add(-int64(own)) }()
						for _, step := range steps {
							if err := l.Expect(step); err != nil {
								return err
							}
							step = min(step, size-own)
							own += step
							if all := inUse.Add(int64(step)); all > size {
								t.Errorf("%d bytes are in use", all)
							} else if all > int64(own) {
								shared.Add(1)
							}
							time.Sleep(time.Millisecond)
						}
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		if shared.Load() == 0 || p.lent != 0 || len(p.waiting) != 0 {
			t.Errorf("%d steps ran beside other work; %d bytes are still lent, and %d wait", shared.Load(), p.lent, len(p.waiting))
		}
	})
}

func TestAWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOf(400, 100)
		_, release := p.Reserve(60, time.Second)
		if err := p.Run(t.Context(), expecting(40)); err != nil {
			t.Errorf("what fits: %v", err)
		}
		if err := p.Run(t.Context(), expecting(41)); refusal.CauseOf(err) != refusal.Busy || !strings.Contains(err.Error(), "memory=") {
			t.Errorf("what does not: %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := p.Run(ctx, expecting(41)); !errors.Is(err, context.Canceled) {
			t.Errorf("canceled: %v", err)
		}
		time.AfterFunc(time.Second, release)
		if err := p.Run(t.Context(), expecting(1000)); err != nil || p.lent != 0 {
			t.Errorf("once the pool is free: %v, and %d bytes stay lent", err, p.lent)
		}
	})
}

func TestAReservationWaitsItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := poolOf(400, 100), time.Now()
		_, first := p.Reserve(60, time.Minute)
		time.AfterFunc(time.Second, first)
		for _, want := range []time.Duration{time.Second, time.Second + time.Minute} {
			ready, release := p.Reserve(60, time.Minute)
			defer release()
			if <-ready; time.Since(began) != want {
				t.Errorf("ready after %v, not %v", time.Since(began), want)
			}
		}
		if p.lent != 120 {
			t.Errorf("%d bytes are lent", p.lent)
		}
	})
}

func TestTakeIsRefusedWhereItCouldNeverFit(t *testing.T) {
	const mb = 1 << 20
	p := poolOf(80*mb, 30*mb)
	fits := func(bytes int) bool { return p.Run(t.Context(), func(l *Lease) error { return Take(l, bytes) }) == nil }
	for _, step := range []struct {
		name   string
		change func()
		limit  int
	}{
		{"the pool", func() {}, 30 * mb},
		{"less what is held", func() { p.Hold(5 * mb) }, 25 * mb},
		{"and pinned", func() { p.Pin(5 * mb) }, 20 * mb},
		{"an eighth at least", func() { p.Hold(50 * mb) }, 10 * mb},
		{"a higher setting, at once, but only two fifths of it", func() { p.SetSetting(500 * mb) }, 200 * mb},
	} {
		if step.change(); !fits(step.limit) || fits(step.limit+1) {
			t.Errorf("%s: the limit is not %d", step.name, step.limit)
		}
	}
}

func TestTheCacheHasWhatIsSpareAndWhatIsInUse(t *testing.T) {
	p, limit := poolOf(400, 100), 0
	p.SetCache(func(bytes int) { limit = bytes })
	err := p.Run(t.Context(), func(l *Lease) error {
		if err := l.Expect(30); err != nil || limit != 70 {
			t.Errorf("beside an estimate: %d, %v", limit, err)
		}
		err := errors.Join(Take(l, 20), l.Expect(1000))
		if limit != 20 {
			t.Errorf("beside work that has taken 20, and has all the rest: %d", limit)
		}
		return err
	})
	if err != nil || limit != 100 {
		t.Errorf("afterwards: %d, %v", limit, err)
	}
}
