// Package foreign opens files at paths that others control: a profiled process, or the writer of a command. It is under
// jit because that is the lowest package, and all the others need it too.
//
// Such a path may lead to the FUSE filesystem that this process serves. A request that is in flight there when the
// process is killed is never answered, and keeps it from ever exiting. Or the path may lead to a filesystem that hangs,
// where each call holds a thread for good. So a path is walked one name at a time, and each filesystem is checked
// before it gets a request.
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

// The errors of this package.
var (
	ErrOwnMount   = fslimit.ErrOwnMount   // the path leads to a filesystem that this process serves
	ErrStalled    = fslimit.ErrStalled    // its filesystem does not answer
	ErrNotRegular = fslimit.ErrNotRegular // it is a FIFO, a device, a directory or one of the kernel's own files
)

// Serving says that this process serves the filesystem of that device, until stop is called.
func Serving(device uint64) (stop func()) { return fslimit.Serving(device) }

// Stat is fstat. It fails with ErrOwnMount, or with ErrStalled if earlier calls into the file's filesystem hang.
func Stat(fd int) (unix.Stat_t, error) { return fslimit.Stat(fd) }

// Passing reports whether an error is transient, such as EMFILE, so that a later try may succeed.
func Passing(err error) bool {
	passing := []error{ErrStalled, unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.EIO, unix.ETIMEDOUT, unix.EAGAIN, unix.EINTR}
	return slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}

// IsAt reports whether a path in this process's own mount namespace leads to the same inode as file.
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

// Reader reads a file, and counts each call in flight against its filesystem's limit, so that a filesystem that hangs
// is noticed. It is safe for concurrent use.
type Reader struct {
	file       *os.File
	filesystem fslimit.Filesystem
	failure    atomic.Pointer[error]
}

// NewReader returns a reader of the file, which the caller must still close.
func NewReader(file *os.File) (*Reader, error) {
	at, err := fslimit.InodeOf(int(file.Fd()))
	return &Reader{file: file, filesystem: at.FS}, err
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(buffer []byte, offset int64) (int, error) {
	defer r.filesystem.Track()()
	n, err := r.file.ReadAt(buffer, offset)
	if err != nil && Passing(err) {
		failure := err
		r.failure.Store(&failure)
	}
	return n, err
}

// Stat describes the file.
func (r *Reader) Stat() (fs.FileInfo, error) {
	defer r.filesystem.Track()()
	return r.file.Stat()
}

// Err returns the latest transient error (see [Passing]) of any read, which a parser may have mistaken for a damaged
// file.
func (r *Reader) Err() error {
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Within returns the result of work, or ErrStalled if that takes longer than patience. A call into a filesystem cannot
// be cancelled, so the work then goes on, and discard gets its result if it succeeds. A panic in work is raised in the
// caller if that is still waiting.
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
