package elffile

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
)

// process is what /proc showed of a process just before one of its files was opened.
type process struct {
	thread int // one that has not exited
	proc   string
	user   foreign.User
	gone   error
}

func inspect(pid jit.PID) process {
	p := process{thread: foreign.LivingThread(int(pid))}
	p.proc = fmt.Sprintf("/proc/%d", p.thread)
	p.user, p.gone = foreign.UserOf(p.thread)
	return p
}

// accessFor chooses the rights with which the files that f names are opened. The process's rights count only if f
// came from its own mapping: otherwise its PID may have been reused, or it may have exec'd a setuid program.
func (p process) accessFor(f *File, lastUser *atomic.Pointer[foreign.User], hasRoot, hasMapping bool) debugfile.Access {
	var present *foreign.User
	if hasMapping && p.gone == nil {
		if now, err := foreign.UserOf(p.thread); err == nil && now.Equal(p.user) {
			present = &now
			lastUser.Store(present)
		}
	}
	opener := func(user *foreign.User, root string) func(string) (*os.File, error) {
		rights := rightsOver(f.Content.Owner, user)
		return func(path string) (*os.File, error) { return debugfile.OpenAs(rights, root, path) }
	}
	// Lines are often looked up after the exit, so an earlier process's rights serve, but never below another's root.
	access := debugfile.Access{Outside: opener(lastUser.Load(), ""), Owner: f.Content.Owner}
	if hasRoot {
		access.Inside = opener(present, p.proc+"/root")
	}
	return access
}

// rightsOver returns the rights with which to open the paths written in a binary, given its owner and the user who
// runs it, which is nil if not known.
func rightsOver(owner uint32, user *foreign.User) foreign.User {
	switch {
	case os.Geteuid() != 0: // our rights are one user's, and nobody else sees the names
		return foreign.User{}
	case user != nil && (user.UID != 0 || owner == 0):
		return *user
	case owner != 0: // the owner chose those paths, and can see the resulting names by running the binary
		return foreign.Groupless(owner)
	}
	return foreign.Nobody()
}
