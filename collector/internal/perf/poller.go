package perf

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Poller calls a function when a ring that it watches has passed its wake-up watermark.
//
// It waits in Go's network poller. A goroutine that blocked in poll(2) would keep its processor, and the runtime would
// then wake some sixty times for each sleep to see whether to take it back.
type Poller struct {
	epoll int
	file  *os.File
}

// NewPoller returns a poller that watches nothing. wake must not block.
func NewPoller(wake func()) (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll descriptor: %w", err)
	}
	err = unix.SetNonblock(epoll, true) // so that NewFile registers it with Go's poller
	p := &Poller{epoll: epoll, file: os.NewFile(uintptr(epoll), "rings")}
	raw, noRaw := p.file.SyscallConn()
	if err := errors.Join(err, noRaw); err != nil {
		p.Close()
		return nil, fmt.Errorf("polling the rings: %w", err)
	}
	// A ring reports each wake-up to one poll only. Go's poller has had it, so there is nothing to read here.
	go func() { _ = raw.Read(func(uintptr) bool { wake(); return false }) }() // ends with Close
	return p, nil
}

// Watch starts or stops watching the rings of events. Repeating it costs nothing. Starting uses up any wake-up that
// was pending, so look at the rings afterwards.
func (p *Poller) Watch(events *Events, on bool) {
	if events.watched == on {
		return
	}
	events.watched = on
	operation := unix.EPOLL_CTL_DEL
	if on {
		operation = unix.EPOLL_CTL_ADD
	}
	for _, ring := range events.rings {
		// A ring that cannot be watched is still read when the reader's timer fires.
		_ = unix.EpollCtl(p.epoll, operation, ring.fd, &unix.EpollEvent{Events: unix.EPOLLIN})
	}
}

// Close ends the watching.
func (p *Poller) Close() { p.file.Close() }
