package session

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

const (
	// tempName is the file being written. Only the holder of the directory's lock writes it.
	tempName = ".proffs-saving"
	lockWait = time.Minute
)

// Check returns what Save would refuse before it wrote anything.
func (d *Dir) Check(name string, replace bool) error {
	if err := checkName(name); err != nil {
		return err
	}
	info, err := os.Lstat(d.file(name))
	switch {
	case err == nil && info.IsDir():
		return refusal.New(refusal.Exists, "%s is a directory; choose another name", d.file(name))
	case err == nil && !replace:
		return taken(name)
	case err == nil || errors.Is(err, fs.ErrNotExist):
		err = mayCreateIn(d.path)
	}
	if err != nil {
		return explain("cannot save the session "+d.file(name), err)
	}
	return nil
}

// mayCreateIn asks whether dir, or else its nearest ancestor that exists, is writable.
func mayCreateIn(dir string) error {
	err := unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return mayCreateIn(parent)
	} else if err != nil {
		return &fs.PathError{Op: "write in", Path: dir, Err: err}
	}
	return nil
}

func taken(name string) error {
	return refusal.New(refusal.Exists, "the session %q exists; choose another name, delete it, or save with replace", name)
}

// Save writes a session, whole or not at all. Afterwards the sessions hold at most diskLimit bytes, if it is positive.
func (d *Dir) Save(name string, s *Session, replace bool, diskLimit int64) error {
	if err := d.Check(name, replace); err != nil {
		return err
	}
	switch err := d.save(name, s, replace, diskLimit); {
	case errors.Is(err, errOverLimit):
		return refusal.New(refusal.NoSpace,
			"cannot save %q: the sessions in %s would pass their limit of %d bytes; delete one, or set a higher disk=", name, d.path, diskLimit)
	case errors.Is(err, fs.ErrExist) && d.Has(name):
		return taken(name)
	case err != nil:
		return explain("cannot save the session "+d.file(name), err)
	}
	return nil
}

func (d *Dir) save(name string, s *Session, replace bool, diskLimit int64) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	dir, err := d.lock(lockWait)
	if err != nil {
		return err
	}
	defer dir.Close()
	allowance, err := d.bytesLeftFor(name, diskLimit)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(d.path, tempName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file, s, allowance); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := publish(file.Name(), d.file(name), replace); err != nil {
		return err
	}
	return dir.Sync()
}

func publish(from, to string, replace bool) error {
	if replace {
		return os.Rename(from, to)
	}
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS, where home directories often are, has no such rename
		return os.Link(from, to)
	}
	return err
}

// lock takes the directory's lock until the result is closed, and clears what a killed holder left.
func (d *Dir) lock(wait time.Duration) (*os.File, error) {
	dir, err := os.OpenFile(d.path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(10 * time.Millisecond) {
		if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		if !time.Now().Before(deadline) {
			err = refusal.New(refusal.Busy, "another save there has not finished; try again")
			break
		}
	}
	if err == nil {
		if err = os.Remove(filepath.Join(d.path, tempName)); err == nil || errors.Is(err, fs.ErrNotExist) {
			return dir, nil
		}
	}
	dir.Close()
	return nil, err
}

// bytesLeftFor returns the bytes that the limit leaves for a session, counting those of one that it replaces as free.
func (d *Dir) bytesLeftFor(name string, diskLimit int64) (int64, error) {
	if diskLimit <= 0 {
		return math.MaxInt64, nil
	}
	names, err := d.List()
	for _, other := range names {
		if info, err := os.Lstat(d.file(other)); err == nil && other != name {
			diskLimit -= info.Size()
		}
	}
	return diskLimit, err
}
