package pace

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Alarm lets one goroutine sleep until a time, or until it is woken.
//
// It is a timerfd, which wakes only the thread that then runs that goroutine. One of Go's timers also wakes a second thread
// to look for work, and the runtime's monitor, which interrupts the first and then polls it. Those cost more than a drain.
type Alarm struct {
	file *os.File
	raw  syscall.RawConn
}

// NewAlarm returns one that must be closed.
func NewAlarm() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making a timer: %w", err)
	}
	a := &Alarm{file: os.NewFile(uintptr(fd), "alarm")}
	if a.raw, err = a.file.SyscallConn(); err != nil {
		a.Close()
		return nil, fmt.Errorf("polling a timer: %w", err)
	}
	return a, nil
}

// Sleep returns after the given time, or sooner if Wake has been called since it last returned. It returns false after Close.
func (a *Alarm) Sleep(sleep time.Duration) bool {
	began := time.Now()
	err := a.raw.Read(func(fd uintptr) (due bool) {
		left := sleep - time.Since(began)
		// Setting it takes back its last expiry, so it need not be read.
		return left <= 0 || unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil) != nil
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = a.file.SetReadDeadline(time.Time{})
	}
	return err == nil
}

// Wake may be called from any goroutine, and does not block.
func (a *Alarm) Wake() { _ = a.file.SetReadDeadline(time.Unix(1, 0)) } // it fails only after Close

// Close ends the present Sleep, and all later ones.
func (a *Alarm) Close() { a.file.Close() }
