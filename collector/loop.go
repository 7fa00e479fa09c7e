package collector

import (
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
)

// How long the loop sleeps. A ring that fills wakes it sooner.
const (
	// promptPace is for JIT code, which must be named before it is freed.
	promptPace = 10 * time.Millisecond
	// alertPace is for a while after a process starts or maps something, so that its files are opened while it lives.
	alertPace = 15 * time.Millisecond
	alertFor  = 100 * time.Millisecond
	// At these two, the trackers' rings wake the loop with their first record.
	steadyPace = 100 * time.Millisecond
	idlePace   = 500 * time.Millisecond
)

// loop drains the rings in the background.
type loop struct {
	collector  *Collector
	bell       *perf.Bell
	quit, done chan struct{}

	promptTill, alertTill time.Time
	chores                chores
}

func startLoop(c *Collector) (*loop, error) {
	bell, err := perf.NewBell()
	if err != nil {
		return nil, err
	}
	l := &loop{collector: c, bell: bell, quit: make(chan struct{}), done: make(chan struct{})}
	go l.run()
	return l, nil
}

func (l *loop) run() {
	defer close(l.done)
	for alarm := time.NewTimer(0); ; alarm.Reset(l.turn()) {
		select {
		case <-alarm.C:
		case <-l.bell.Rung():
		case <-l.quit:
			return
		}
	}
}

// turn drains the rings, and returns how long to sleep.
func (l *loop) turn() (pace time.Duration) {
	c, e := l.collector, &l.collector.engine
	c.mu.Lock()
	defer c.mu.Unlock()
	defer e.guard(func() { pace = steadyPace })
	e.drain()
	now := time.Now()
	l.chores.do(c, now)
	pace = l.pace(e.seen, now)
	e.seen = activity{}
	resting := pace > alertPace
	for _, s := range e.sources {
		l.bell.Watch(s.events, true)
		l.bell.Watch(s.tracker, resting)
		if s.tracker.Unread() {
			pace = min(pace, alertPace) // too fresh for this drain, and its wake-up may be spent
		}
	}
	return pace
}

func (l *loop) pace(seen activity, now time.Time) time.Duration {
	if seen.deferred {
		l.promptTill = now.Add(alertFor)
	}
	if seen.changes {
		l.alertTill = now.Add(alertFor)
	}
	switch {
	case now.Before(l.promptTill):
		return promptPace
	case now.Before(l.alertTill):
		return alertPace
	case seen.samples:
		return steadyPace
	}
	return idlePace
}

func (l *loop) wake() { l.bell.Ring() }

func (l *loop) stop() {
	close(l.quit)
	<-l.done
	l.bell.Close()
}
