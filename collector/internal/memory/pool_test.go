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
	p.SetOthers(setting-size, 0)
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
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := p.Run(ctx, expecting(41)); !errors.Is(err, context.Canceled) {
			t.Errorf("canceled: %v", err)
		}
		time.AfterFunc(time.Second, release)
		if err := p.Run(t.Context(), expecting(1000)); err != nil || p.lent != 0 {
			t.Errorf("once the pool is free: %v, and %d bytes stay lent", err, p.lent)
		}
		for range leaseTimeout/leaseTerm + 1 {
			_, release := p.Reserve(100, time.Hour)
			defer release()
		}
		if err := p.Run(t.Context(), expecting(1)); refusal.CauseOf(err) != refusal.Busy || !strings.Contains(err.Error(), "memory=") {
			t.Errorf("behind a long queue: %v", err)
		}
	})
}

func TestWorkThatHangsKeepsOthersWaitingOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := poolOf(400, 100), time.Now()
		_, release := p.Reserve(90, time.Second)
		for range 3 {
			if err := p.Run(t.Context(), expecting(1000)); err != nil || time.Since(began) != leaseTerm || p.held != 90 {
				t.Errorf("after %v, with %d bytes held: %v", time.Since(began), p.held, err)
			}
		}
		if release(); p.lent != 0 || p.held != 0 {
			t.Errorf("%d bytes stay lent, and %d held", p.lent, p.held)
		}
	})
}

func TestSlowWorkKeepsOthersWaitingWhileTheHeapIsFarOverItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const short = 2*leaseTerm + time.Millisecond
		p, began := poolOf(400, 100), time.Now()
		_, release := p.Reserve(90, time.Second)
		defer release()
		p.SetOthers(300, 2*bearableExcess)
		time.AfterFunc(short, func() { p.SetOthers(300, 0) })
		if err := p.Run(t.Context(), expecting(20)); err != nil || time.Since(began) < short || time.Since(began) > short+time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestAReservationWaitsItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := poolOf(400, 100), time.Now()
		_, first := p.Reserve(60, time.Minute)
		time.AfterFunc(time.Second, first)
		for _, want := range []time.Duration{time.Second, 4 * time.Second} {
			ready, release := p.Reserve(60, 3*time.Second)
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

func TestMostIsWhatIsNotHeldOrPinned(t *testing.T) {
	p := poolOf(80, 30)
	for _, step := range []struct {
		name   string
		change func()
		want   int
	}{
		{"the pool", func() {}, 30},
		{"less what is held", func() { p.Hold(5) }, 25},
		{"and pinned", func() { p.Pin(5) }, 20},
		{"an eighth at least", func() { p.Hold(50) }, 10},
		{"a higher setting, at once", func() { p.SetSetting(500) }, 390},
	} {
		if step.change(); Most(&Lease{pool: p}) != step.want {
			t.Errorf("%s: %d, want %d", step.name, p.most(), step.want)
		}
	}
}

func TestEachFileHasItsOwnLimitAndCountsOnce(t *testing.T) {
	p, first, second := poolOf(100, 30), File{Inode: 1}, File{Inode: 2}
	p.Hold(25)
	err := p.Run(t.Context(), func(l *Lease) error {
		err := errors.Join(Take(l, first, 10), Take(l, first, 40), Take(l, second, 40), Take(l, first, 40))
		if p.taken != 80 || p.Overdraft() != 80-100/8 {
			t.Errorf("%d bytes are taken", p.taken)
		}
		return err
	})
	if err != nil {
		t.Errorf("two files that each fit: %v", err)
	}
	if err := p.Run(t.Context(), func(l *Lease) error { return Take(l, first, 41) }); refusal.CauseOf(err) != refusal.NoResources {
		t.Errorf("one over two fifths of the setting: %v", err)
	}
}

func TestTheCacheHasWhatIsSpareAndWhatIsInUse(t *testing.T) {
	p, limit := poolOf(400, 100), 0
	p.SetCache(func(bytes int) { limit = bytes })
	err := p.Run(t.Context(), func(l *Lease) error {
		if err := l.Expect(30); err != nil || limit != 70 {
			t.Errorf("beside an estimate: %d, %v", limit, err)
		}
		err := errors.Join(Take(l, File{}, 20), l.Expect(1000))
		if limit != 20 {
			t.Errorf("beside work that has taken 20, and has all the rest: %d", limit)
		}
		return err
	})
	if err != nil || limit != 100 {
		t.Errorf("afterwards: %d, %v", limit, err)
	}
}
