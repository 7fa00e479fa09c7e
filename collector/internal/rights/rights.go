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
	"github.com/proffs/proffs/jit/foreign"
)

// patience bounds the wait for a filesystem that does not answer.
const patience = 5 * time.Second

// Caller is the process behind a request.
type Caller struct {
	UID, GID uint32
	PID      int32
}

// User is a caller's rights over files. It outlives the caller.
type User struct {
	uid, gid uint32
	groups   []int
}

// User looks up the caller's supplementary groups. One that cannot be found in /proc has none.
func (c Caller) User() User {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID))
	return User{c.UID, c.GID, parseGroups(string(status), c.UID)}
}

// Open opens a regular file for reading, if the caller could.
func (c Caller) Open(path string) (*os.File, error) { return c.User().Open(path) }

// Open opens a regular file for reading, if the user could.
func (u User) Open(path string) (*os.File, error) {
	return u.open(path, func(restricted bool) (int, error) {
		if restricted {
			return foreign.LocatePlain(path) // the kernel lets any of our threads through our own links in /proc
		}
		return foreign.Locate(path)
	})
}

// OpenThrough is Open for what a link in /proc/PID leads to or, if path is not "", for that path with the link as
// its root. Unless the caller is root, the process must be the caller's own.
func (c Caller) OpenThrough(pid int32, link, path string) (*os.File, error) {
	dir := fmt.Sprintf("/proc/%d", pid)
	return c.User().open(dir+"/"+link+path, func(restricted bool) (int, error) {
		process, err := unix.Open(dir, locating, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(process)
		// The kernel's own check would go by our capabilities. The links of a setuid program are root's.
		var stat unix.Stat_t
		if err := unix.Fstatat(process, "exe", &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return -1, err
		}
		if restricted && stat.Uid != c.UID {
			return -1, unix.EACCES
		}
		target, err := unix.Openat(process, link, locating, 0)
		if err != nil || path == "" {
			return target, err
		}
		defer unix.Close(target)
		return foreign.LocateIn(target, path)
	})
}

// locating pins a file without opening it.
const locating = unix.O_PATH | unix.O_CLOEXEC

// locator returns a descriptor made with locating. It is restricted if it runs with a user's rights instead of ours.
type locator func(restricted bool) (int, error)

func (u User) open(path string, locate locator) (*os.File, error) {
	file, err := foreign.Within(patience,
		func() (*os.File, error) { return u.openOnOwnThread(path, locate) }, func(late *os.File) { late.Close() })
	return file, explain(path, err)
}

func (u User) openOnOwnThread(path string, locate locator) (*os.File, error) {
	restricted := u.uid != 0 && u.uid != uint32(os.Geteuid())
	if restricted {
		restore, err := u.become()
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	handle, err := locate(restricted)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	return foreign.Open(handle, path)
}

// become gives this thread alone the user's rights over files.
func (u User) become() (restore func(), err error) {
	own, err := unix.Getgroups()
	if err != nil {
		return nil, err
	}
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
	if err := set(int(u.uid), int(u.gid), u.groups); err != nil {
		restore()
		return nil, err
	}
	return restore, nil
}

// parseGroups gives none if the status is another user's, as it is once the caller's PID has been reused.
func parseGroups(status string, uid uint32) []int {
	field := func(key string) []string {
		_, rest, _ := strings.Cut(status, "\n"+key+":")
		line, _, _ := strings.Cut(rest, "\n")
		return strings.Fields(line)
	}
	const filesystemUID = 3
	if uids := field("Uid"); len(uids) <= filesystemUID || uids[filesystemUID] != fmt.Sprint(uid) {
		return nil
	}
	var groups []int
	for _, word := range field("Groups") {
		if gid, err := strconv.ParseUint(word, 10, 32); err == nil {
			groups = append(groups, int(gid))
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
	case errors.Is(err, os.ErrPermission):
		return refusal.New(refusal.Denied, "you may not read %s; a path in a command is opened with its writer's rights", path)
	case errors.Is(err, unix.ELOOP):
		return refusal.New(refusal.Denied, "%s leads through a loop of links, or a link in /proc that only root may use here; give its real path", path)
	case errors.Is(err, foreign.ErrStalled):
		return refusal.New(refusal.Busy, "%s is on a filesystem that does not answer; copy it to a local one", path)
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return refusal.New(refusal.NoResources, "out of descriptors to open %s; delete a counter, or raise ulimit -n", path)
	case errors.Is(err, foreign.ErrOwnMount):
		return refusal.New(refusal.Invalid, "%s is on this very mount; name a file outside it", path)
	case errors.Is(err, unix.ENAMETOOLONG), errors.Is(err, unix.EINVAL):
		return refusal.New(refusal.Invalid, "%q cannot be a file's path: %w", path, err)
	case errors.Is(err, foreign.ErrNotRegular):
		return refusal.New(refusal.Invalid, "%s is not a regular file", path)
	}
	return fmt.Errorf("opening %s: %w", path, err)
}
