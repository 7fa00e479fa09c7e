package fslimit

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inode is what the kernel knows of a file without asking its filesystem.
type Inode struct {
	On   Filesystem
	Kind uint16 // the S_IFMT bits of its mode
}

// Examine refuses a file of our own mount.
func Examine(fd int) (Inode, error) {
	var stat unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat); err != nil {
		return Inode{}, err
	}
	at := Inode{Filesystem{unix.Mkdev(stat.Dev_major, stat.Dev_minor)}, stat.Mode & unix.S_IFMT}
	if filesystems.serves(at.On.device) {
		return Inode{}, ErrOwnMount
	}
	return at, nil
}

// Lookup returns an O_PATH descriptor for one name in a directory. The kernel crosses into a mount without a
// request to it.
func Lookup(dir int, name string, flags, resolve uint64) (int, Inode, error) {
	from, err := Examine(dir)
	if err != nil {
		return -1, Inode{}, err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: resolve}
	fd, err := from.On.Ask(func() (int, error) { return unix.Openat2(dir, name, &how) })
	if err != nil {
		return -1, Inode{}, err
	}
	found, err := Examine(fd)
	if err != nil {
		unix.Close(fd)
		return -1, Inode{}, err
	}
	return fd, found, nil
}

// Open opens for reading the ordinary file of an O_PATH descriptor. It never waits on a FIFO or opens a device.
func Open(handle int, name string) (*os.File, error) {
	at, err := Examine(handle)
	if err != nil {
		return nil, err
	}
	if at.Kind != unix.S_IFREG {
		return nil, ErrNotRegular
	}
	fd, err := at.On.Ask(func() (int, error) {
		var filesystem unix.Statfs_t
		if err := unix.Fstatfs(handle, &filesystem); err != nil {
			return -1, err
		}
		// The kernel's own files pass for regular, but reading one such as trace_pipe blocks, and takes data from others.
		switch filesystem.Type {
		case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.TRACEFS_MAGIC, unix.DEBUGFS_MAGIC:
			return -1, ErrNotRegular
		}
		// O_NONBLOCK, or the open would wait for the holder of a lease.
		return unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	})
	if err != nil {
		return nil, err
	}
	// With that flag Go would poll the file, which is a request to a FUSE server that stops the whole runtime if it hangs.
	if err := unix.SetNonblock(fd, false); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Stat describes what a descriptor refers to, when its filesystem has a turn to spare.
func Stat(fd int) (stat unix.Stat_t, err error) {
	at, err := Examine(fd)
	if err == nil {
		_, err = at.On.Ask(func() (int, error) { return 0, unix.Fstat(fd, &stat) })
	}
	return stat, err
}
