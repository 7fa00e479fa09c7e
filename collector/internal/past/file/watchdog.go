package file

import (
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

// Watchdog is a Disk whose calls give up when the disk hangs. Until the call that hung returns, all others fail at once, so they
// stay in order and hold no more threads. A call that has given up may still take effect.
type Watchdog struct {
	Disk     Disk
	Patience time.Duration
	hung     atomic.Int32
}

// Watch makes any call on the disk's filesystem within the watchdog's patience.
func Watch[T any](w *Watchdog, call func() (T, error)) (result T, err error) {
	if w.hung.Load() > 0 {
		return result, w.hangs()
	}
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := call()
		done <- outcome{result, err}
	}()
	timer := time.NewTimer(w.Patience)
	defer timer.Stop()
	select {
	case o := <-done:
		return o.result, o.err
	case <-timer.C:
		w.hung.Add(1)
		go func() {
			<-done
			w.hung.Add(-1)
		}()
		return result, w.hangs()
	}
}

func (w *Watchdog) hangs() error {
	return refusal.New(refusal.Busy, "the disk has not answered for over %v", w.Patience)
}

func (w *Watchdog) do(call func() error) error {
	_, err := Watch(w, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// List implements Disk.
func (w *Watchdog) List(dir string, sizes bool) ([]Entry, error) {
	return Watch(w, func() ([]Entry, error) { return w.Disk.List(dir, sizes) })
}

// Read implements Disk.
func (w *Watchdog) Read(name string, offset, length int64) ([]byte, error) {
	return Watch(w, func() ([]byte, error) { return w.Disk.Read(name, offset, length) })
}

// Create implements Disk.
func (w *Watchdog) Create(name string, data []byte) error {
	return w.do(func() error { return w.Disk.Create(name, data) })
}

// Append implements Disk.
func (w *Watchdog) Append(name string, data []byte) error {
	return w.do(func() error { return w.Disk.Append(name, data) })
}

// Sync implements Disk.
func (w *Watchdog) Sync(name string) error { return w.do(func() error { return w.Disk.Sync(name) }) }

// Rename implements Disk.
func (w *Watchdog) Rename(from, to string) error {
	return w.do(func() error { return w.Disk.Rename(from, to) })
}

// Remove implements Disk.
func (w *Watchdog) Remove(name string) error {
	return w.do(func() error { return w.Disk.Remove(name) })
}

// Mkdir implements Disk.
func (w *Watchdog) Mkdir(name string) error { return w.do(func() error { return w.Disk.Mkdir(name) }) }
