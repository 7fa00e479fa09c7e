// Package foreign opens files at paths that others control: a profiled process, or the writer of a command. It is
// here because every package to the left of jit needs it too.
//
// Such a path may lead to a filesystem that this process serves, where a request that is in flight when the process is
// killed is never answered, and keeps it from ever exiting. Or it may lead to one that hangs, where each call holds a
// thread for good. So a path is walked one name at a time, and the filesystem is checked before it is asked anything.
package foreign

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/fslimit"
)

// The refusals of this package.
var (
	ErrOwnMount   = fslimit.ErrOwnMount   // the path leads to a filesystem that this process serves
	ErrStalled    = fslimit.ErrStalled    // its filesystem does not answer
	ErrNotRegular = fslimit.ErrNotRegular // it is a FIFO, a device, a directory or one of the kernel's own files
)

// Serving says that this process serves the filesystem of that device, until stop is called.
func Serving(device uint64) (stop func()) { return fslimit.Serving(device) }

// Stat describes what a descriptor refers to, when its filesystem has a turn to spare.
func Stat(fd int) (unix.Stat_t, error) { return fslimit.Stat(fd) }

// Passing reports whether an error tells of the moment and not of the file, so that a later try may succeed.
func Passing(err error) bool {
	passing := []error{ErrStalled, unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.EIO, unix.ETIMEDOUT, unix.EAGAIN, unix.EINTR}
	return slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}

// IsAt reports whether one of our own paths leads to that very file.
func IsAt(path string, file fs.FileInfo) bool {
	handle, err := locatePlain(path)
	if err != nil {
		return false
	}
	defer unix.Close(handle)
	found, err := Stat(handle)
	want := file.Sys().(*syscall.Stat_t)
	return err == nil && found.Dev == want.Dev && found.Ino == want.Ino
}

// Reader reads a file so that a call that hangs counts against its filesystem. It is safe for concurrent use.
type Reader struct {
	file    *os.File
	on      fslimit.Filesystem
	failure atomic.Pointer[error]
}

// NewReader does not take the file over.
func NewReader(file *os.File) (*Reader, error) {
	at, err := fslimit.Examine(int(file.Fd()))
	return &Reader{file: file, on: at.On}, err
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(buffer []byte, offset int64) (int, error) {
	defer r.on.Enter()()
	n, err := r.file.ReadAt(buffer, offset)
	if err != nil && Passing(err) {
		failure := err
		r.failure.Store(&failure)
	}
	return n, err
}

// Stat describes the file.
func (r *Reader) Stat() (fs.FileInfo, error) {
	defer r.on.Enter()()
	return r.file.Stat()
}

// Err returns a passing failure of any read so far, which a parser may have taken for damage.
func (r *Reader) Err() error {
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Within returns the result of work, or ErrStalled if that takes longer than the patience. A call into a filesystem
// cannot be cancelled, so the work then goes on, and discard gets its result. A panic goes to a caller that still waits.
func Within[T any](patience time.Duration, work func() (T, error), discard func(T)) (T, error) {
	type outcome struct {
		result   T
		err      error
		panicked any
	}
	finished, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		var o outcome
		defer func() {
			o.panicked = recover()
			select {
			case finished <- o:
			case <-abandoned:
				if o.err == nil && o.panicked == nil {
					discard(o.result)
				}
			}
		}()
		o.result, o.err = work()
	}()
	select {
	case o := <-finished:
		if o.panicked != nil {
			panic(o.panicked)
		}
		return o.result, o.err
	case <-time.After(patience):
		close(abandoned)
		var none T
		return none, ErrStalled
	}
}
