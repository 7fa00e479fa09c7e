package collector

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/testdata/need"
)

// spinning is a collector whose default counter samples a busy shell.
type spinning struct {
	*Collector
	t *testing.T
}

func startSpinning(t *testing.T) spinning {
	need.Root(t)
	c, err := Open(Config{})
	s := spinning{c, t}
	s.must(err)
	t.Cleanup(func() { c.Close() })
	shell := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	s.must(shell.Start())
	t.Cleanup(func() { _ = shell.Wait() }) // it has been killed
	s.must(c.New(ourselves(), defaultName, defaultEvent, []string{"hz=999", fmt.Sprint("pid=", shell.Process.Pid)}))
	return s
}

func (s spinning) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s spinning) read() Profile {
	s.t.Helper()
	p, err := s.ProfileFor(defaultName, Counts)
	s.must(err)
	return p
}

func (s spinning) until(what string, holds func(Profile) bool) Profile {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if p := s.read(); holds(p) {
			return p
		}
	}
	s.t.Fatalf("gave up waiting until %s", what)
	return Profile{}
}

// more waits for a hundred more samples.
func (s spinning) more() Profile {
	s.t.Helper()
	before := s.read().View.Summary().Samples
	return s.until("samples come", func(p Profile) bool { return p.View.Summary().Samples > before+100 })
}

func statusNumber(p Profile, key string) int64 {
	n, _ := strconv.ParseInt(p.Status[slices.IndexFunc(p.Status, func(f Field) bool { return f.Key == key })].Value, 10, 64)
	return n
}

func TestAWallClockThatJumps(t *testing.T) {
	for _, jump := range []time.Duration{400 * 24 * time.Hour, -time.Hour, -time.Since(time.Unix(60, 0)).Round(time.Second)} {
		t.Run(jump.String(), func(t *testing.T) {
			s := startSpinning(t)
			set := func(ahead time.Duration) {
				s.locked(func() { s.engine.clock.now = func() time.Time { return time.Now().Add(ahead) } })
			}
			before := s.more()
			set(jump)
			s.more()
			s.must(s.Stop())
			after := s.read()

			// All samples are dated by the new clock, so the timeline has no gap and no fold.
			since, total := statusNumber(after, "since"), after.View.Summary().Samples
			if moved := since - statusNumber(before, "since"); max(moved-int64(jump.Seconds()), int64(jump.Seconds())-moved) > 1 {
				t.Errorf("since has moved by %d s", moved)
			}
			now := time.Now().Add(jump).Unix()
			if dated := after.View.Between(since, now+1).Summary().Samples; dated != total {
				t.Errorf("%d of %d samples are between since and now", dated, total)
			}
			if recent := after.View.Last(10 * time.Minute).Summary().Samples; recent != total {
				t.Errorf("%d of %d samples are recent", recent, total)
			}
			if seconds := len(after.View.Timeline()); int64(seconds) > now-since+1 {
				t.Errorf("the timeline has %d rows for %d s", seconds, now-since)
			}
			set(0)
			if again := s.read(); !slices.Equal(again.View.Timeline(), after.View.Timeline()) {
				t.Error("a later jump has moved the samples of a stopped counter")
			}
		})
	}
}

func TestAPanicOverASampleCountsItAsLost(t *testing.T) {
	s := startSpinning(t)
	s.more()
	var samples *store.Store
	k := s.counters[defaultName]
	s.locked(func() { samples, k.samples = k.samples, nil }) // storing now panics, and so do the chores
	for start, lost := time.Now(), uint64(0); lost < 100 || time.Since(start) < 2*tidyPause; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("no samples were counted as lost")
		}
		s.locked(func() { lost = k.source.spoiled })
	}
	s.locked(func() { k.samples = samples })

	s.more()
	s.must(s.Stop())
	p := s.read()
	if stored, lost := p.View.Summary().Samples, uint64(statusNumber(p, "lost")); lost < 100 || stored+k.source.spoiled != k.taken {
		t.Errorf("%d samples were taken, %d stored and %d lost", k.taken, stored, lost)
	}
}

func TestAPanicOfAReaderReleasesTheLock(t *testing.T) {
	s := startSpinning(t)
	s.more()
	for name, read := range map[string]func(){
		"await":           func() { s.await(time.Second, func() bool { panic("broken") }) },
		"refreshRuntimes": func() { s.refreshRuntimes(time.Second, func(*procs.Process) bool { panic("broken") }) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s did not panic", name)
				}
			}()
			read()
		}()
		s.more()
	}
}
