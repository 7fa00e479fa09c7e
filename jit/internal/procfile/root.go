package procfile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
)

// OpenAsUser opens a file inside a process's root, with its user's rights. Unlike one that announces code, it may be anybody's.
func OpenAsUser(pid int, name string) (*os.File, error) {
	user, err := foreign.UserOf(pid)
	if err != nil {
		return nil, err
	}
	root, err := unix.Open(fmt.Sprintf("/proc/%d/root", foreign.LivingThread(pid)), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	return user.Open(name, func(bool) (int, error) { return foreign.LocateIn(root, name) })
}
