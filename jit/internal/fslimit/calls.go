package fslimit

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inode is what the kernel has cached of a file, so that reading it sends no request to its filesystem.
type Inode struct {
	FS   Filesystem
	Kind uint16 // the S_IFMT bits of its mode
}

// InodeOf describes a descriptor with AT_STATX_DONT_SYNC. It fails with ErrOwnMount for a file that this process
// serves.
func InodeOf(fd int) (Inode, error) {
	var stat unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat); err != nil {
		return Inode{}, err
	}
	at := Inode{Filesystem{unix.Mkdev(stat.Dev_major, stat.Dev_minor)}, stat.Mode & unix.S_IFMT}
	if filesystems.serves(at.FS.device) {
		return Inode{}, ErrOwnMount
	}
	return at, nil
}

// Lookup returns an O_PATH descriptor for one name in a directory. Only the directory's filesystem gets a request: the
// kernel crosses into a mount point without one.
func Lookup(dir int, name string, flags, resolve uint64) (int, Inode, error) {
	from, err := InodeOf(dir)
	if err != nil {
		return -1, Inode{}, err
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: resolve}
	fd, err := from.FS.Call(func() (int, error) { return unix.Openat2(dir, name, &how) })
	if err != nil {
		return -1, Inode{}, err
	}
	found, err := InodeOf(fd)
	if err != nil {
		unix.Close(fd)
		return -1, Inode{}, err
	}
	return fd, found, nil
}

// Open opens for reading the ordinary file of an O_PATH descriptor. It never waits on a FIFO or opens a device.
func Open(handle int, name string) (*os.File, error) {
	at, err := InodeOf(handle)
	if err != nil {
		return nil, err
	}
	if at.Kind != unix.S_IFREG {
		return nil, ErrNotRegular
	}
	fd, err := at.FS.Call(func() (int, error) {
		var filesystem unix.Statfs_t
		if err := unix.Fstatfs(handle, &filesystem); err != nil {
			return -1, err
		}
		// Files of these pseudo filesystems look regular, but reading one such as trace_pipe blocks, and takes data
		// from others.
		switch filesystem.Type {
		case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.TRACEFS_MAGIC, unix.DEBUGFS_MAGIC:
			return -1, ErrNotRegular
		}
		// O_NONBLOCK, or the open would wait for the holder of an F_SETLEASE lease.
		return unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	})
	if err != nil {
		return nil, err
	}
	// With O_NONBLOCK, os.NewFile would add the file to epoll. That is a request to a FUSE server, which stops the
	// whole Go runtime if it hangs.
	if err := unix.SetNonblock(fd, false); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Stat is fstat, within the limit of the descriptor's filesystem.
func Stat(fd int) (stat unix.Stat_t, err error) {
	at, err := InodeOf(fd)
	if err == nil {
		_, err = at.FS.Call(func() (int, error) { return 0, unix.Fstat(fd, &stat) })
	}
	return stat, err
}
