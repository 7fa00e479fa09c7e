package procfile

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/fslimit"
)

// Dir is a directory as a process sees it. It stays usable after the process and its mount namespace have gone.
type Dir struct {
	process *Process
	path    string
	fd      int
}

// OpenDir opens a directory, following links only within the process's root, and identifies the process again.
func (p *Process) OpenDir(dir string) (*Dir, error) {
	root, err := unix.Open(p.livingPath("root"), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, gone(err)
	}
	defer unix.Close(root)
	if err := p.Identify(); err != nil {
		return nil, err
	}
	fd, err := foreign.LocateIn(root, dir+"/")
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", dir, err)
	}
	return &Dir{process: p, path: dir, fd: fd}, nil
}

// Close releases the directory.
func (d *Dir) Close() {
	unix.Close(d.fd)
}

// ID tells files apart.
type ID struct{ device, inode uint64 }

// Lookup tells which file has a name now, if any has.
func (d *Dir) Lookup(name string) (ID, bool) {
	fd, _, err := fslimit.Lookup(d.fd, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return ID{}, false
	}
	defer unix.Close(fd)
	stat, err := fslimit.Stat(fd)
	return ID{stat.Dev, stat.Ino}, err == nil
}

// Open opens a file of the process. A link is not followed.
func (d *Dir) Open(name string) (*File, error) {
	shown := path.Join(d.path, name)
	fd, _, err := fslimit.Lookup(d.fd, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", shown, err)
	}
	return d.process.openChecked(fd, shown)
}

// OpenMapped opens the file behind a mapping, even one that has been unlinked. That takes privilege, and the mapping must
// still be there; otherwise the file is opened by its path.
func (p *Process) OpenMapped(m code.Mapping) (*File, error) {
	if fd, err := foreign.Locate(p.livingPath(fmt.Sprintf("map_files/%x-%x", m.Start, m.End))); err == nil {
		// The addresses may have been given to another file since.
		target, err := os.Readlink(descriptorPath(fd))
		if err == nil && path.Base(Undeleted(target)) == path.Base(m.Path) && p.Identify() == nil {
			return p.openChecked(fd, m.Path)
		}
		unix.Close(fd)
	}
	dir, err := p.OpenDir(path.Dir(m.Path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Open(path.Base(m.Path))
}

// Undeleted removes the kernel's mark from the path of an unlinked file.
func Undeleted(path string) string {
	return strings.TrimSuffix(path, " (deleted)")
}

func descriptorPath(fd int) string {
	return fmt.Sprintf("/proc/self/fd/%d", fd)
}

// openChecked checks the type and the owner behind an O_PATH descriptor before it opens that, so no FIFO or device is
// ever opened. It closes the descriptor.
func (p *Process) openChecked(fd int, shown string) (*File, error) {
	defer unix.Close(fd)
	stat, err := fslimit.Stat(fd)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", shown, err)
	}
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		return nil, fmt.Errorf("ignored %s: it is a symbolic link; remove it and restart the process", shown)
	case kind != unix.S_IFREG:
		return nil, fmt.Errorf("ignored %s: it is not a regular file; remove it and restart the process", shown)
	case !slices.Contains(p.users, stat.Uid):
		return nil, fmt.Errorf("ignored %s: its owner is user %d, and the process runs as user %d; remove it and restart the process",
			shown, stat.Uid, p.users[0])
	}
	at, err := fslimit.InodeOf(fd)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", shown, err)
	}
	file, err := fslimit.Open(fd, shown)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", shown, err)
	}
	return &File{Path: shown, ID: ID{stat.Dev, stat.Ino}, process: p, file: file, filesystem: at.FS}, nil
}

// File is an open file of a process.
type File struct {
	Path       string // as the process sees it
	ID         ID
	process    *Process
	file       *os.File
	filesystem fslimit.Filesystem
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(buffer []byte, offset int64) (n int, err error) {
	f.filesystem.CallOrWait(func() { n, err = f.file.ReadAt(buffer, offset) })
	return n, err
}

// Close releases the file.
func (f *File) Close() {
	f.filesystem.CallOrWait(func() { f.file.Close() }) // which is a request to a FUSE server too
}

// Snapshot is the result of an fstat that was made between Before and After.
type Snapshot struct {
	Before, After code.Time
	Size          int64
	// Written and Changed are the mtime and the ctime, on the clock of samples. Both may be early by TimestampLag, and
	// are off by any step that the wall clock has made since.
	Written, Changed code.Time
	// RawCtime is the ctime as stored. If it differs between two snapshots, the file has changed.
	RawCtime int64
	// WallOffset is CLOCK_REALTIME less CLOCK_MONOTONIC. If it differs between two snapshots, the wall clock was set.
	WallOffset code.Time
}

// Snapshot reads the file's size and times.
func (f *File) Snapshot() (Snapshot, error) {
	var stat unix.Stat_t
	var err error
	before := code.Now()
	if f.filesystem.CallOrWait(func() { err = unix.Fstat(int(f.file.Fd()), &stat) }); err != nil {
		return Snapshot{}, fmt.Errorf("cannot read %s: %w", f.Path, err)
	}
	// A pause between these two readings can only make Written and Changed earlier.
	after := code.Now()
	offset := code.Time(readClock(unix.CLOCK_REALTIME)) - after
	return Snapshot{
		Before: before, After: after, Size: stat.Size, RawCtime: stat.Ctim.Nano(), WallOffset: offset,
		Written: code.Time(stat.Mtim.Nano()) - offset, Changed: code.Time(stat.Ctim.Nano()) - offset,
	}, nil
}

// NoWriteInFlight reports whether no write was under way at a snapshot. A write sets the file's times before its bytes
// can be seen, and holds the inode's i_rwsem throughout; lseek with SEEK_HOLE waits for that lock.
func (f *File) NoWriteInFlight(l Snapshot) (idle bool) {
	f.filesystem.CallOrWait(func() {
		end, err := f.file.Seek(l.Size-1, unix.SEEK_HOLE)
		idle = err == nil && end == l.Size
	})
	return idle
}

// CheckFresh fails if the file was last written before the process began.
func (f *File) CheckFresh(l Snapshot) error {
	if l.Size > 0 && l.Written < f.process.Start()-TimestampLag() {
		return fmt.Errorf("ignored %s: it is stale, left by an earlier process with the same PID", f.Path)
	}
	return nil
}
