package past

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/past/file"
)

var errLocked = errors.New("another daemon has the past")

const lockName = "lock"

// lock makes a directory this daemon's until the result is closed. The lock is one that others can ask about without taking it.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = errLocked
	} else if err == nil {
		err = file.OSDisk(filepath.Dir(dir)).Sync(".") // or a power cut could take the new directory
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// isLock reports whether a file is still that of a directory.
func isLock(dir string, held *os.File) (bool, error) {
	named, err := os.Stat(filepath.Join(dir, lockName))
	if err != nil {
		return false, err
	}
	info, err := held.Stat()
	return err == nil && os.SameFile(named, info), err
}

// isLocked reports whether any daemon has a directory.
func isLocked(dir string) (bool, error) {
	f, err := os.Open(filepath.Join(dir, lockName))
	if err != nil {
		return false, err
	}
	defer f.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &holder)
	return holder.Type != unix.F_UNLCK, err
}
