package collector

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

// spinning is a collector whose default counter samples a busy shell.
type spinning struct {
	*Collector
	t *testing.T
}

// startSpinning calls the set-up functions before there is a counter.
func startSpinning(t *testing.T, setUp ...func(*Collector) error) spinning {
	options := spinner.Start(t)
	s := spinning{spinner.Must(Open(Config{})), t}
	t.Cleanup(func() { s.Close() })
	for _, step := range setUp {
		s.must(step(s.Collector))
	}
	s.must(s.New(ourselves(), engine.DefaultCounter, defaultEvent, options))
	return s
}

func (s spinning) setClock(ahead time.Duration) {
	s.engine.Do(func() { s.engine.Pipeline().Clock.Now = func() time.Time { return time.Now().Add(ahead) } })
}

func (s spinning) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s spinning) read() Profile {
	s.t.Helper()
	p, err := s.ProfileFor(engine.DefaultCounter, Counts)
	s.must(err)
	return p
}

func (s spinning) until(what string, holds func(Profile) bool) (p Profile) {
	s.t.Helper()
	spinner.Until(s.t, what, func() bool {
		p = s.read()
		return holds(p)
	})
	return p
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
			before := s.more()
			s.setClock(jump)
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
			s.setClock(0)
			if again := s.read(); !slices.Equal(again.View.Timeline(), after.View.Timeline()) {
				t.Error("a later jump has moved the samples of a stopped counter")
			}
		})
	}
}
