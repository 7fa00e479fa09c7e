// Package rights opens files as another user would, so that a daemon that runs as root lends nobody its privilege.
package rights

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// patience bounds the wait for a filesystem that does not answer.
const patience = 5 * time.Second

// Caller is the process behind a request.
type Caller struct {
	UID, GID uint32
	PID      int32
}

// Open opens a regular file for reading, if the caller could.
func (c Caller) Open(path string) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened, abandoned := make(chan result), make(chan struct{})
	go func() {
		file, err := c.openOnOwnThread(path)
		select {
		case opened <- result{file, err}:
		case <-abandoned:
			if err == nil {
				file.Close()
			}
		}
	}()
	select {
	case r := <-opened:
		return r.file, explain(path, r.err)
	case <-time.After(patience):
		close(abandoned)
		return nil, refusal.New(refusal.Busy, "%s is on a filesystem that does not answer; copy it to a local one", path)
	}
}

var errNotRegular = errors.New("not a regular file")

func (c Caller) openOnOwnThread(path string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if c.UID != 0 && c.UID != uint32(os.Geteuid()) {
		restore, err := c.become()
		if err != nil {
			return nil, err
		}
		defer restore()
		how.Resolve = unix.RESOLVE_NO_MAGICLINKS // the kernel lets any of our threads through our own links in /proc
	}
	handle, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	var filesystem unix.Statfs_t
	if err := errors.Join(unix.Fstat(handle, &stat), unix.Fstatfs(handle, &filesystem)); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || filesystem.Type == unix.PROC_SUPER_MAGIC {
		return nil, errNotRegular
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// become gives this thread alone the caller's rights over files.
func (c Caller) become() (restore func(), err error) {
	own, err := unix.Getgroups()
	if err != nil {
		return nil, err
	}
	groups := c.groups()
	runtime.LockOSThread()
	set := func(uid, gid int, groups []int) error {
		err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
		if now, _ := unix.SetfsuidRetUid(-1); now != uid { // setfsuid reports no failure
			return errors.Join(err, unix.EPERM)
		}
		return err
	}
	restore = func() {
		if set(os.Geteuid(), os.Getegid(), own) == nil {
			runtime.UnlockOSThread() // otherwise the thread ends with the goroutine
		}
	}
	if err := set(int(c.UID), int(c.GID), groups); err != nil {
		restore()
		return nil, err
	}
	return restore, nil
}

// groups returns the caller's supplementary groups, or none if it cannot be found.
func (c Caller) groups() []int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID))
	_, rest, _ := strings.Cut(string(text), "\nGroups:")
	line, _, _ := strings.Cut(rest, "\n")
	var groups []int
	for _, word := range strings.Fields(line) {
		if gid, err := strconv.Atoi(word); err == nil {
			groups = append(groups, gid)
		}
	}
	return groups
}

func explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return refusal.New(refusal.NotFound, "there is no file %s", path)
	case errors.Is(err, os.ErrPermission), errors.Is(err, unix.ELOOP):
		return refusal.New(refusal.Denied, "you may not read %s", path)
	case errors.Is(err, errNotRegular):
		return refusal.New(refusal.Invalid, "%s is not a regular file", path)
	}
	return fmt.Errorf("opening %s: %w", path, err)
}
