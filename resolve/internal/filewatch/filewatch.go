// Package filewatch tells, through inotify, that a file has not been written since it was read. Unlike a stat, that
// needs no path and cannot hang, and it still holds once the file is deleted. A watch keeps no file open.
package filewatch

import (
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// State is what has become of a file.
type State uint8

// The states.
const (
	Unchanged State = iota
	Deleted         // and never written; its inode number may now be another file's
	Changed         // or no longer watched
)

// Watch is the watch on one inode.
type Watch struct {
	id    int32
	state State
	users int
}

// Watcher holds the watches. It is for one goroutine at a time, except as Watchable says.
type Watcher struct {
	fd      int // -1 if there is no inotify
	watches map[int32]*Watch
	readAt  jit.Time // all events before this have been applied
	buffer  [4096]byte
}

// New returns a Watcher. If the user's inotify instances are used up, it watches nothing.
func New() *Watcher {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // -1 then
	return &Watcher{fd: fd, watches: map[int32]*Watch{}}
}

// Close ends all watches.
func (w *Watcher) Close() {
	w.endAll()
	unix.Close(w.fd)
	w.fd = -1
}

// Watchable reports whether all writes to a file pass through this kernel, and its inode number is unique on its
// device, which on btrfs it is not. It may block, and may be called from any goroutine.
func Watchable(file *os.File) bool {
	const zfsMagic = 0x2fc12fc1
	var filesystem unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &filesystem) != nil {
		return false
	}
	switch filesystem.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1:
		return true
	}
	return false
}

// Add starts to watch a Watchable file, or returns nil. The caller calls Remove.
func (w *Watcher) Add(file *os.File) *Watch {
	// A write through a mapping shows only when the file is closed.
	const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_DELETE_SELF | unix.IN_ONESHOT
	id, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), events)
	if err != nil {
		return nil
	}
	watch := w.watches[int32(id)]
	if watch == nil {
		watch = &Watch{id: int32(id)}
		w.watches[watch.id] = watch
	}
	watch.users++
	return watch
}

// Remove undoes one Add.
func (w *Watcher) Remove(watch *Watch) {
	if watch.users--; watch.users == 0 && w.watches[watch.id] == watch {
		w.stop(watch)
	}
}

// State returns what has become of a file, by the given time at least.
func (w *Watcher) State(watch *Watch, by jit.Time) State {
	if watch.state == Unchanged && by >= w.readAt {
		w.readEvents()
	}
	return watch.state
}

func (w *Watcher) readEvents() {
	w.readAt = jit.Now()
	for {
		n, err := unix.Read(w.fd, w.buffer[:])
		if err != nil {
			return
		}
		// The events of a file, unlike a directory's, have no name after them.
		for event := w.buffer[:n]; len(event) >= unix.SizeofInotifyEvent; event = event[unix.SizeofInotifyEvent:] {
			w.apply(int32(binary.NativeEndian.Uint32(event)), binary.NativeEndian.Uint32(event[4:]))
		}
	}
}

func (w *Watcher) apply(id int32, mask uint32) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		w.endAll()
	} else if watch := w.watches[id]; watch != nil {
		delete(w.watches, id) // its first event has ended it
		if watch.state = Changed; mask == unix.IN_DELETE_SELF {
			watch.state = Deleted
		}
	}
}

func (w *Watcher) endAll() {
	for _, watch := range w.watches {
		w.stop(watch)
	}
}

func (w *Watcher) stop(watch *Watch) {
	watch.state = Changed
	delete(w.watches, watch.id)
	_, _ = unix.InotifyRmWatch(w.fd, uint32(watch.id)) // an event may have ended it
}
