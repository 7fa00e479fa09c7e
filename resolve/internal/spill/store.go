// Package spill holds the large, immutable arrays of images: in memory while there is room, and otherwise in one
// temporary file that has no name. An array is a copy, so it outlasts the file that it was made from.
//
// The file is read with pread and is not mapped, so its pages are the kernel's cache and never our resident memory.
package spill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// MaxDiskBytes bounds the file.
	MaxDiskBytes = 4 << 30
	// A tenth of the filesystem, and at most this much, is left to others such as the past.
	maxReserveBytes = 1 << 30
	// chunkBytes is the unit in which the file is given out. What is not written of a chunk is a hole.
	chunkBytes = 256 << 10
	// smallBytes is the size up to which an array is made in memory even if there is no room.
	smallBytes = 16 << 10
)

// ErrNoRoom is wrapped by the error for an array that fits neither in memory nor in the file.
var ErrNoRoom = errors.New("its tables do not fit in their share of memory")

// Store is the room in memory, and the file. Any goroutine may use it.
type Store struct {
	dir         string
	brief       bool // see NewBriefStore
	room, share atomic.Int64

	mu     sync.Mutex // guards the rest, and is held while the file is created
	file   *os.File   // nil until it is needed
	chunks uint32     // that the file has
	free   []uint32
}

// NewStore returns a store with so much room in memory. Its file will be in $TMPDIR or else /var/tmp, which unlike /tmp is
// seldom in memory itself.
func NewStore(room int) *Store {
	s := &Store{dir: cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")}
	s.SetRoom(room)
	s.SetShare(room)
	return s
}

// NewBriefStore returns a store for tables that are read for one request, outside the images' share. As they are soon
// gone, they stay in memory if the file cannot take them.
func NewBriefStore() *Store {
	s := NewStore(8 << 20)
	s.brief = true
	return s
}

// SetShare says how much room there is at best, which bounds what cannot move to disk. It never blocks.
func (s *Store) SetShare(bytes int) { s.share.Store(int64(bytes)) }

// SetRoom says how much memory the arrays that are made from now on may take together. It never blocks.
func (s *Store) SetRoom(bytes int) { s.room.Store(int64(bytes)) }

// take leaves at least as much room as it gives, so that one large array does not send all the small ones to disk.
func (s *Store) take(bytes int) bool {
	for {
		room := s.room.Load()
		if bytes > smallBytes && int64(bytes) > room/2 && (!s.brief || s.fitsOnDisk(bytes)) {
			return false
		}
		if s.room.CompareAndSwap(room, room-int64(bytes)) {
			return true
		}
	}
}

// Close closes the file. Arrays that are in it can no longer be read.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file.Close()
}

func (s *Store) fitsOnDisk(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prepare(bytes) == nil
}

// prepare creates the file, and checks that so many more bytes would leave its filesystem the reserve. s.mu is held.
func (s *Store) prepare(bytes int) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "proffs-tables-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // it serves all the same
	}
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(s.file.Fd()), &stat); err != nil || stat.Blocks == 0 { // as for ramfs, which has no size
		return err
	}
	block := uint64(stat.Frsize)
	if reserve := min(stat.Blocks*block/10, maxReserveBytes); stat.Bavail*block < reserve+uint64(bytes) {
		return fmt.Errorf("its last %d MiB are left free", reserve>>20)
	}
	return nil
}

func (s *Store) newChunk() (file *os.File, chunk uint32, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.prepare(chunkBytes); err != nil {
		return nil, 0, err
	}
	if last := len(s.free) - 1; last >= 0 {
		chunk, s.free = s.free[last], s.free[:last]
		return s.file, chunk, nil
	}
	if s.chunks == MaxDiskBytes/chunkBytes {
		return nil, 0, fmt.Errorf("proffs has %d GiB there already", MaxDiskBytes>>30)
	}
	s.chunks++
	return s.file, s.chunks - 1, nil
}

func (s *Store) noRoom(cause error) error {
	if named, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = named.Err // without the random name, so that one failure reads as the next
	}
	return fmt.Errorf("%w, nor in %s (%w); start proffs with TMPDIR set to a directory that has room",
		ErrNoRoom, s.dir, cause)
}

// extent is the bytes of one array in the file. Its chunks are freed when it is garbage, since any goroutine may be reading it.
type extent struct {
	store  *Store
	file   *os.File
	chunks []uint32
	size   int
}

func (s *Store) newExtent() *extent {
	e := &extent{store: s}
	runtime.SetFinalizer(e, (*extent).release)
	return e
}

func (e *extent) release() {
	if len(e.chunks) == 0 {
		return
	}
	if raw, err := e.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for _, chunk := range e.chunks { // where holes cannot be punched, the chunk is still used again
				_ = unix.Fallocate(int(fd), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(chunk)*chunkBytes, chunkBytes)
			}
		})
	}
	e.store.mu.Lock()
	defer e.store.mu.Unlock()
	e.store.free = append(e.store.free, e.chunks...)
	e.chunks = nil
}

// locate returns where an offset is in the file, and how many bytes of its chunk are left.
func (e *extent) locate(offset int) (position int64, left int) {
	within := offset % chunkBytes
	return int64(e.chunks[offset/chunkBytes])*chunkBytes + int64(within), chunkBytes - within
}

// append releases the extent if it fails, as the disk may be full.
func (e *extent) append(data []byte) error {
	for len(data) > 0 {
		if e.size == len(e.chunks)*chunkBytes {
			file, chunk, err := e.store.newChunk()
			if err != nil {
				e.release()
				return e.store.noRoom(err)
			}
			e.file, e.chunks = file, append(e.chunks, chunk)
		}
		position, left := e.locate(e.size)
		n, err := e.file.WriteAt(data[:min(left, len(data))], position)
		if err != nil {
			e.release()
			return e.store.noRoom(err)
		}
		data, e.size = data[n:], e.size+n
	}
	return nil
}

func (e *extent) read(into []byte, offset int) error {
	defer runtime.KeepAlive(e)
	for len(into) > 0 {
		position, left := e.locate(offset)
		n, err := e.file.ReadAt(into[:min(left, len(into))], position)
		if err != nil {
			return err
		}
		into, offset = into[n:], offset+n
	}
	return nil
}
