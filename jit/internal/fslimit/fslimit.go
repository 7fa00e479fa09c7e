// Package fslimit limits system calls into filesystems that others control, such as FUSE and NFS. A call into one that
// hangs holds an OS thread for good, so each device gets a few slots for calls in flight. A filesystem that this
// process serves is refused. Package foreign walks paths with it.
package fslimit

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxCalls is how many calls may be in one filesystem before no more of its files are looked up or opened.
	maxCalls = 8
	// stallAfter is how long those calls may all go unanswered before others stop waiting for a slot.
	stallAfter = time.Second
	slotPoll   = 2 * time.Millisecond
	// maxInterruptions bounds the retries after EINTR.
	maxInterruptions = 16
)

// The errors of this package.
var (
	ErrOwnMount   = errors.New("it is on proffs's own mount")
	ErrStalled    = errors.New("its filesystem does not answer")
	ErrNotRegular = errors.New("not a regular file")
)

// filesystems is shared by the whole process, as its threads and its mounts are.
var filesystems = registry{served: map[uint64]int{}, busy: map[uint64]inFlight{}}

// registry is keyed by device number. mu guards both maps, and is never held during a call.
type registry struct {
	mu     sync.Mutex // guards the fields below
	served map[uint64]int
	busy   map[uint64]inFlight
}

// inFlight counts the calls that are in a filesystem.
type inFlight struct {
	calls int
	since time.Time // when the latest began
}

// Serving says that this process serves the filesystem of that device, until stop is called.
func Serving(device uint64) (stop func()) {
	change := func(by int) {
		filesystems.mu.Lock()
		defer filesystems.mu.Unlock()
		if filesystems.served[device] += by; filesystems.served[device] == 0 {
			delete(filesystems.served, device)
		}
	}
	change(+1)
	return func() { change(-1) }
}

func (r *registry) serves(device uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.served[device] > 0
}

func (r *registry) enter(device uint64) (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy[device] = inFlight{r.busy[device].calls + 1, time.Now()}
	return func() { r.leave(device) }
}

func (r *registry) tryEnter(device uint64) (entered, stalled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.busy[device]
	if l.calls >= maxCalls {
		return false, time.Since(l.since) > stallAfter
	}
	r.busy[device] = inFlight{l.calls + 1, time.Now()}
	return true, false
}

func (r *registry) leave(device uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.busy[device]
	l.calls--
	if r.busy[device] = l; l.calls == 0 {
		delete(r.busy, device)
	}
}

// Filesystem is a device's limit on calls. InodeOf gives it.
type Filesystem struct{ device uint64 }

// Track counts a call against the limit, without waiting for a slot.
func (f Filesystem) Track() (leave func()) { return filesystems.enter(f.device) }

// Call makes a call once a slot is free, and retries it after EINTR. It fails with ErrStalled if the calls in the slots
// hang.
func (f Filesystem) Call(call func() (int, error)) (result int, err error) {
	for {
		entered, stalled := filesystems.tryEnter(f.device)
		if stalled {
			return -1, ErrStalled
		} else if entered {
			break
		}
		time.Sleep(slotPoll)
	}
	defer filesystems.leave(f.device)
	for range maxInterruptions {
		if result, err = call(); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return result, err
}

// CallOrWait is for calls on files that stay open for long, of which there may be any number. It never fails: it waits
// for a slot for as long as the call itself would hang, but holds no thread meanwhile.
func (f Filesystem) CallOrWait(call func()) {
	for {
		entered, stalled := filesystems.tryEnter(f.device)
		switch {
		case entered:
			defer filesystems.leave(f.device)
			call()
			return
		case stalled:
			time.Sleep(stallAfter)
		default:
			time.Sleep(slotPoll)
		}
	}
}
