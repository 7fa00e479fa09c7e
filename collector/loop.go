package collector

import (
	"encoding/binary"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// How long the loop sleeps. A ring that fills wakes it sooner.
const (
	// promptPace is for JIT code, which must be named before it is freed.
	promptPace = 10 * time.Millisecond
	// alertPace is for a while after a process starts or maps something, so that its files are opened while it lives.
	alertPace = 15 * time.Millisecond
	alertFor  = 100 * time.Millisecond
	// At restPace the trackers' rings wake the loop with their first record.
	restPace = 250 * time.Millisecond
)

// loop drains the rings in the background.
type loop struct {
	collector *Collector
	bell      int // an eventfd
	done      chan struct{}
	// Between two turns the loop answers each order on obeyed, and ends if orders is closed.
	orders, obeyed chan struct{}

	polled     []unix.PollFd
	promptTill time.Time
	alertTill  time.Time
	chores     chores
}

func startLoop(c *Collector) (*loop, error) {
	bell, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("making an eventfd: %w", err)
	}
	l := &loop{collector: c, bell: bell, done: make(chan struct{}), orders: make(chan struct{}, 1), obeyed: make(chan struct{})}
	go l.run()
	return l, nil
}

func (l *loop) run() {
	defer close(l.done)
	for {
		l.turn()
		select {
		case _, open := <-l.orders:
			if !open {
				return
			}
			l.obeyed <- struct{}{}
		default:
		}
	}
}

// turn drains the rings, and then sleeps.
func (l *loop) turn() {
	timeout := unix.NsecToTimespec(int64(l.work()))
	_, _ = unix.Ppoll(l.polled, &timeout, nil) // a signal only ends the sleep early
	if l.polled[0].Revents != 0 {
		var rung [8]byte
		_, _ = unix.Read(l.bell, rung[:]) // it is readable, and the count is of no interest
	}
}

func (l *loop) work() (pace time.Duration) {
	c, e := l.collector, &l.collector.engine
	c.mu.Lock()
	defer c.mu.Unlock()
	e.drain()
	now := time.Now()
	l.chores.do(c, now)
	if e.seen.deferred {
		l.promptTill = now.Add(alertFor)
	}
	if e.seen.changes {
		l.alertTill = now.Add(alertFor)
	}
	e.seen = activity{}
	switch {
	case now.Before(l.promptTill):
		pace = promptPace
	case now.Before(l.alertTill):
		pace = alertPace
	default:
		pace = restPace
	}
	l.polled = append(l.polled[:0], unix.PollFd{Fd: int32(l.bell), Events: unix.POLLIN})
	for _, s := range e.sources {
		l.polled = s.events.AppendPolls(l.polled)
		if pace == restPace {
			if s.tracker.Unread() {
				pace = alertPace // too fresh for this drain, and its wake-up may be spent
			}
			l.polled = s.tracker.AppendPolls(l.polled)
		}
	}
	return pace
}

func (l *loop) wake() {
	_, _ = unix.Write(l.bell, binary.NativeEndian.AppendUint64(nil, 1)) // fails only if it is ringing already
}

// letGo returns once the loop has left the poll that it is in. Until then the kernel keeps the polled events open.
func (l *loop) letGo() {
	l.orders <- struct{}{}
	l.wake()
	<-l.obeyed
}

func (l *loop) stop() {
	close(l.orders)
	l.wake()
	<-l.done
	unix.Close(l.bell)
}
