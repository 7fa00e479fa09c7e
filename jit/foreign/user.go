package foreign

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/fslimit"
	"github.com/proffs/proffs/jit/internal/procstatus"
)

// User is the credentials that files are opened with. The zero value is root, which stands for this process's own.
type User struct {
	UID, GID uint32
	Groups   []int
}

// nobody is the kernel's overflowuid, which it shows for an id that it cannot map. By convention it owns nothing.
const nobody = 65534

// Nobody returns a user who may open only what anyone may.
func Nobody() User { return Groupless(nobody) }

// Groupless returns a user whose groups are not known, and who so gets no group's access.
func Groupless(uid uint32) User { return User{UID: uid, GID: nobody} }

// UserOf returns the real user of a process.
func UserOf(pid int) (User, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return User{}, err
	}
	uids, gids := procstatus.Numbers(string(status), "Uid"), procstatus.Numbers(string(status), "Gid")
	if len(uids) == 0 || len(gids) == 0 {
		return User{}, unix.ESRCH
	}
	u := User{UID: uids[0], GID: gids[0]}
	for _, gid := range procstatus.Numbers(string(status), "Groups") {
		u.Groups = append(u.Groups, int(gid))
	}
	return u, nil
}

// StatusNumbers returns the values on one line of /proc/PID/status, or nil if any is not a number.
//
// Deprecated: it has nothing to do with opening files. For a process's user and groups, use [UserOf].
func StatusNumbers(status, key string) (values []uint32) { return procstatus.Numbers(status, key) }

// Equal reports whether two users have the same rights.
func (u User) Equal(other User) bool {
	return u.UID == other.UID && u.GID == other.GID && slices.Equal(u.Groups, other.Groups)
}

// Locator returns a descriptor as Locate does. restricted says that it is being called with another user's credentials.
type Locator func(restricted bool) (int, error)

// Path returns the Locator of a path in this process's own mount namespace.
func Path(path string) Locator {
	return func(restricted bool) (int, error) {
		if restricted {
			return locatePlain(path) // whatever its fsuid, a thread may follow its own process's links in /proc
		}
		return Locate(path)
	}
}

// Open finds and opens an ordinary file, if the user could.
func (u User) Open(name string, locate Locator) (*os.File, error) {
	restricted := u.UID != 0 && u.UID != uint32(os.Geteuid())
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
	return fslimit.Open(handle, name)
}

// become sets the fsuid, fsgid and groups of this thread alone to the user's.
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
	if err := set(int(u.UID), int(u.GID), u.Groups); err != nil {
		restore()
		return nil, err
	}
	return restore, nil
}
