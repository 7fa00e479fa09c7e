package debugfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is OpenRegular's refusal of anything but an ordinary file.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens an ordinary file for reading. It never waits on a FIFO and
// never opens a device, even if the path changes meanwhile.
//
// With a root, such as /proc/PID/root, path and every link on the way are
// resolved as if that directory were "/". With the root "", path is ours, and
// may be one of /proc's magic links, such as /proc/PID/exe.
func OpenRegular(root, path string) (*os.File, error) {
	fd, err := openRegular(root, path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root + path, Err: err}
	}
	return os.NewFile(uintptr(fd), root+path), nil
}

func openRegular(root, path string) (int, error) {
	handle, err := locate(root, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return -1, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return -1, ErrNotRegular
	}
	// The kernel's own files pass for regular, but reading one such as
	// /proc/kmsg or trace_pipe blocks, and takes what it reads from others.
	var filesystem unix.Statfs_t
	if err := unix.Fstatfs(handle, &filesystem); err != nil {
		return -1, err
	}
	switch filesystem.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.TRACEFS_MAGIC, unix.DEBUGFS_MAGIC:
		return -1, ErrNotRegular
	}
	// O_NONBLOCK, or the open would wait for the holder of a lease.
	return retry(unix.EINTR, func() (int, error) {
		return unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	})
}

// locate returns an O_PATH descriptor, which pins a file without opening it.
func locate(root, path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if root == "" {
		return retry(unix.EINTR, func() (int, error) { return unix.Open(path, flags, 0) })
	}
	dir, err := locate("", root)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	how := unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	// EAGAIN means that a rename somewhere raced with a ".." in the path.
	return retry(unix.EAGAIN, func() (int, error) {
		return retry(unix.EINTR, func() (int, error) { return unix.Openat2(dir, path, &how) })
	})
}

func retry(on unix.Errno, open func() (int, error)) (fd int, err error) {
	for range 16 {
		if fd, err = open(); !errors.Is(err, on) {
			break
		}
	}
	return fd, err
}
