package foreign

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/fslimit"
)

// User is someone's rights over files. The zero value is root, who has all that this process has.
type User struct {
	UID, GID uint32
	Groups   []int
}

// nobody is the id that the kernel shows for one it cannot map. By convention it owns nothing.
const nobody = 65534

// Nobody may open only what anyone may.
func Nobody() User { return Groupless(nobody) }

// Groupless is a user whose groups are not known.
func Groupless(uid uint32) User { return User{UID: uid, GID: nobody} }

// UserOf returns the real user of a process.
func UserOf(pid int) (User, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return User{}, err
	}
	uids, gids := StatusNumbers(string(status), "Uid"), StatusNumbers(string(status), "Gid")
	if len(uids) == 0 || len(gids) == 0 {
		return User{}, unix.ESRCH
	}
	u := User{UID: uids[0], GID: gids[0]}
	for _, gid := range StatusNumbers(string(status), "Groups") {
		u.Groups = append(u.Groups, int(gid))
	}
	return u, nil
}

// StatusNumbers returns the values on one line of /proc/PID/status, or nil if any is not a number.
func StatusNumbers(status, key string) (values []uint32) {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		value, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil
		}
		values = append(values, uint32(value))
	}
	return values
}

// Equal reports whether two users have the same rights.
func (u User) Equal(other User) bool {
	return u.UID == other.UID && u.GID == other.GID && slices.Equal(u.Groups, other.Groups)
}

// Locator returns a descriptor as Locate does. It is restricted if it runs with a user's rights instead of ours.
type Locator func(restricted bool) (int, error)

// Path is the Locator of one of our own paths.
func Path(path string) Locator {
	return func(restricted bool) (int, error) {
		if restricted {
			return locatePlain(path) // the kernel lets any of our threads through our own links in /proc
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
	if err := set(int(u.UID), int(u.GID), u.Groups); err != nil {
		restore()
		return nil, err
	}
	return restore, nil
}
