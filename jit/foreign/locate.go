package foreign

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/fslimit"
)

// maxLinks is the kernel's MAXSYMLINKS.
const maxLinks = 40

// Locate returns an O_PATH descriptor, which pins a file without opening it. The path is resolved in this process's own
// mount namespace, and may lead through /proc's magic links, such as /proc/PID/exe.
func Locate(path string) (int, error) { return (&walk{root: unix.AT_FDCWD, magic: true}).to(path) }

// locatePlain is Locate that refuses magic links with ELOOP.
func locatePlain(path string) (int, error) { return (&walk{root: unix.AT_FDCWD}).to(path) }

// LocateIn is Locate that refuses magic links, and resolves the path, and every link on the way, as if the directory
// root were "/".
func LocateIn(root int, path string) (int, error) { return (&walk{root: root}).to("/" + path) }

// walk is the resolution of one path.
type walk struct {
	root  int // AT_FDCWD for our own
	magic bool

	at        int      // the directory reached
	walked    []string // the names from root to it
	remaining []string
	links     int
}

func (w *walk) to(path string) (int, error) {
	switch {
	case path == "":
		return -1, unix.ENOENT
	case len(path) >= unix.PathMax:
		return -1, unix.ENAMETOOLONG
	}
	w.at = -1
	err := w.prepend(path)
	for err == nil && len(w.remaining) > 0 {
		name := w.remaining[0]
		w.remaining = w.remaining[1:]
		err = w.enter(name)
	}
	if err != nil {
		w.move(-1)
	}
	return w.at, err
}

func (w *walk) move(to int) {
	if w.at >= 0 {
		unix.Close(w.at)
	}
	w.at = to
}

// prepend puts a path, such as a link's target, before the names that remain. An absolute one restarts at the root.
func (w *walk) prepend(path string) (err error) {
	if w.links++; w.links > maxLinks {
		return unix.ELOOP
	}
	names := slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" })
	if len(names) > 0 && strings.HasSuffix(path, "/") {
		names = append(names, ".") // which only a directory has
	}
	w.remaining = append(names, w.remaining...)
	var start int
	switch absolute := strings.HasPrefix(path, "/"); {
	case absolute && w.root != unix.AT_FDCWD:
		start, err = unix.FcntlInt(uintptr(w.root), unix.F_DUPFD_CLOEXEC, 0)
	case absolute:
		start, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	case w.at < 0:
		start, _, err = fslimit.Lookup(unix.AT_FDCWD, ".", 0, 0)
	default:
		return nil
	}
	if err == nil {
		w.move(start)
		w.walked = nil
	}
	return err
}

func (w *walk) enter(name string) error {
	if name == ".." && w.root != unix.AT_FDCWD {
		here, _, err := fslimit.Lookup(w.at, ".", 0, 0) // only a directory that may be searched has a parent
		if err != nil {
			return err
		}
		w.move(here)
		// ".." is resolved by walking down from the root again, as a directory may have been moved out of the root
		// meanwhile.
		return w.prepend("/" + strings.Join(w.walked[:max(len(w.walked)-1, 0)], "/"))
	}
	fd, found, err := fslimit.Lookup(w.at, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	if found.Kind == unix.S_IFLNK {
		defer unix.Close(fd)
		return w.follow(name, fd, found)
	}
	w.move(fd)
	if name != "." {
		w.walked = append(w.walked, name)
	}
	return nil
}

func (w *walk) follow(name string, link int, found fslimit.Inode) error {
	var filesystem unix.Statfs_t
	target := make([]byte, unix.PathMax)
	length, err := found.FS.Call(func() (int, error) {
		if err := unix.Fstatfs(link, &filesystem); err != nil {
			return 0, err
		}
		return unix.Readlinkat(link, "", target)
	})
	if err != nil {
		return err
	}
	// Ask the kernel whether the link may be followed: it may be a magic link, or another user's in /tmp
	// (protected_symlinks). With these flags the answer comes before the lookup leaves this filesystem.
	allowed, _, err := fslimit.Lookup(w.at, name, 0, unix.RESOLVE_BENEATH|unix.RESOLVE_NO_XDEV|unix.RESOLVE_NO_MAGICLINKS)
	switch {
	case err == nil:
		unix.Close(allowed)
	case errors.Is(err, unix.ELOOP) && w.magic && filesystem.Type == unix.PROC_SUPER_MAGIC:
		jumped, _, err := fslimit.Lookup(w.at, name, 0, 0)
		if err == nil {
			w.move(jumped)
		}
		return err
	case !errors.Is(err, unix.EXDEV) && !errors.Is(err, unix.EAGAIN):
		return err
	}
	return w.prepend(string(target[:length]))
}
