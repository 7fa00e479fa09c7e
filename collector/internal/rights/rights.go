// Package rights opens files with another user's credentials, so that a path in a command cannot make a daemon that
// runs as root read what its writer could not.
package rights

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit/foreign"
)

// openTimeout bounds the wait for a filesystem that does not answer.
const openTimeout = 5 * time.Second

// Caller is the process behind a request.
type Caller struct {
	UID, GID uint32
	PID      int32
}

// User is a caller's credentials. It stays usable after the caller has exited.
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
func (u User) Open(path string) (*os.File, error) { return u.open(path, foreign.Path(path)) }

// OpenThrough is Open for what a link in /proc/PID leads to or, if path is not "", for that path with the link as
// its root. Unless the caller is root, the process must be the caller's own.
func (c Caller) OpenThrough(pid int32, link, path string) (*os.File, error) {
	dir := fmt.Sprintf("/proc/%d", pid)
	return c.User().open(dir+"/"+link+path, func(restricted bool) (int, error) {
		process, err := unix.Open(dir, pathOnly, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(process)
		// The kernel's ptrace check on these links would go by our capabilities, so check their owner instead. Those of
		// a setuid program belong to root.
		var stat unix.Stat_t
		if err := unix.Fstatat(process, "exe", &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return -1, err
		}
		if restricted && stat.Uid != c.UID {
			return -1, unix.EACCES
		}
		target, err := unix.Openat(process, link, pathOnly, 0)
		if err != nil || path == "" {
			return target, err
		}
		defer unix.Close(target)
		return foreign.LocateIn(target, path)
	})
}

// pathOnly is the flags that pin a file without opening it.
const pathOnly = unix.O_PATH | unix.O_CLOEXEC

func (u User) open(path string, locate foreign.Locator) (*os.File, error) {
	as := foreign.User{UID: u.uid, GID: u.gid, Groups: u.groups}
	file, err := foreign.Within(openTimeout, func() (*os.File, error) { return as.Open(path, locate) }, func(late *os.File) { late.Close() })
	return file, explain(path, err)
}

// fsuidAndGroups matches /proc/PID/status, where the last of the four user ids is the fsuid.
var fsuidAndGroups = regexp.MustCompile(`(?ms)^Uid:(?:\s+\d+){3}\s+(\d+).*^Groups:([^\n]*)`)

// parseGroups gives none if the status is another user's, as it is once the caller's PID has been reused.
func parseGroups(status string, uid uint32) (groups []int) {
	match := fsuidAndGroups.FindStringSubmatch(status)
	if match == nil || match[1] != fmt.Sprint(uid) {
		return nil
	}
	for field := range strings.FieldsSeq(match[2]) {
		gid, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil
		}
		groups = append(groups, int(gid))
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
