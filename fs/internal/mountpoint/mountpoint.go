// Package mountpoint finds out what is mounted on a directory, without hanging on it, and takes proffs's mounts off.
package mountpoint

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// Subtype marks proffs's mounts in the mount table.
const Subtype = "proffs"

const fsType = "fuse." + Subtype

// Prepare creates dir, clears dead proffs mounts from it, and returns its canonical path. It refuses a directory
// with any other mount on it, and one that does not answer in time.
func Prepare(dir string, timeout time.Duration) (string, error) {
	type outcome struct {
		path string
		err  error
	}
	// A call into a hung filesystem cannot be cancelled, only left behind.
	finished := make(chan outcome, 1)
	go func() {
		path, err := prepare(dir)
		finished <- outcome{path, err}
	}()
	select {
	case o := <-finished:
		return o.path, o.err
	case <-time.After(timeout):
		return "", refusal.New(refusal.Busy, "%s did not answer in %v: the daemon or filesystem behind it is stopped or hung; "+
			"resume or end it, or run `umount -f %[1]s`", dir, timeout)
	}
}

func prepare(dir string) (string, error) {
	path, err := canonical(dir)
	if errors.Is(err, unix.ENOENT) {
		if err = os.MkdirAll(dir, 0o755); err == nil {
			path, err = canonical(dir)
		}
	}
	if errors.Is(err, os.ErrPermission) && os.Geteuid() == 0 { // Fedora's / has mode 555
		return "", refusal.New(refusal.Denied, "cannot mount on %s: %w; this root lacks CAP_DAC_OVERRIDE, so create the directory beforehand", dir, err)
	} else if errors.Is(err, os.ErrPermission) {
		return "", refusal.New(refusal.Denied, "cannot mount on %s: %w; use sudo, or a directory of your own", dir, err)
	} else if err != nil {
		return "", refusal.New(refusal.Invalid, "cannot mount on %s: %w; name a directory", dir, err)
	}
	for { // dead mounts can be stacked
		mount, err := topmost(path)
		if err != nil {
			return "", err
		}
		if mount == nil {
			return path, nil
		}
		if mount.FSType != fsType {
			return "", refusal.New(refusal.Busy, "%s already has a %s filesystem mounted on it; name another directory, such as one inside it", dir, mount.FSType)
		}
		if _, err := os.Stat(path); !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ECONNABORTED) {
			return "", refusal.New(refusal.Busy, "proffs is already mounted on %s; use it, or end it with `umount %[1]s`", dir)
		}
		if err := detach(path); err != nil {
			return "", err
		}
	}
}

// canonical resolves links without a request to the filesystem on dir itself, which may be dead.
func canonical(dir string) (string, error) {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
}

// topmost returns the mount that path shows, or nil if it is no mount point.
func topmost(path string) (*mountinfo.Info, error) {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != path, false })
	if err != nil {
		return nil, fmt.Errorf("reading the mount table: %w", err)
	}
	if len(mounts) == 0 {
		return nil, nil
	}
	return mounts[len(mounts)-1], nil
}

// Mounted identifies one proffs mount.
type Mounted struct {
	path         string
	major, minor int
}

// Find returns the proffs mount on a canonical path.
func Find(path string) (Mounted, error) {
	mount, err := topmost(path)
	if err != nil {
		return Mounted{}, err
	}
	if mount == nil || mount.FSType != fsType {
		return Mounted{}, refusal.New(refusal.NotFound, "proffs is not mounted on %s", path)
	}
	return Mounted{path: path, major: mount.Major, minor: mount.Minor}, nil
}

// Device is the number that the mount's files have.
func (m Mounted) Device() uint64 { return unix.Mkdev(uint32(m.major), uint32(m.minor)) }

// Detach unmounts lazily. If the directory shows another mount by now, or none, it does nothing.
func (m Mounted) Detach() error {
	now, err := Find(m.path)
	if err != nil && refusal.CauseOf(err) != refusal.NotFound {
		return err
	}
	if now != m {
		return nil
	}
	return detach(m.path)
}

// DropUnused has the kernel forget the names and inodes of a proffs mount that nobody uses, as it does whenever a filesystem is
// reconfigured. It changes no option, and needs CAP_SYS_ADMIN.
func DropUnused(path string) error {
	if _, err := Find(path); err != nil {
		return err
	}
	fd, err := unix.Fspick(unix.AT_FDCWD, path, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.FsconfigReconfigure(fd)
}

func detach(path string) error {
	if os.Geteuid() == 0 {
		if err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return fmt.Errorf("cannot unmount %s: %w", path, err)
		}
		return nil
	}
	var output []byte
	helper, err := Helper()
	if err == nil {
		output, err = exec.Command(helper, "-u", "-z", "--", path).CombinedOutput()
	}
	if err != nil {
		return refusal.New(refusal.Denied, "cannot unmount %s: %w %s; run `sudo umount -l %[1]s`", path, err, bytes.TrimSpace(output))
	}
	return nil
}

// Helper finds the program that mounts and unmounts for users other than root, where go-fuse looks for it.
func Helper() (path string, err error) {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount", "/bin/fusermount"} {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	return path, err
}
