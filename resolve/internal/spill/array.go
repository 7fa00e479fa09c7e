package spill

import (
	"bytes"
	"io"
	"sync/atomic"
	"unsafe"
)

// Array is an immutable list. T must hold no pointer. Any goroutine may use it, and a nil one is empty.
type Array[T any] struct {
	set    *Set
	length int
	memory atomic.Pointer[[]T] // nil once it is on disk
	disk   *extent             // set before that
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func bytesOf[T any](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*sizeOf[T]())
}

// Of returns an array that keeps items in memory.
func Of[T any](items []T) *Array[T] {
	a := &Array[T]{length: len(items)}
	a.memory.Store(&items)
	return a
}

// Len returns the number of items.
func (a *Array[T]) Len() int {
	if a == nil {
		return 0
	}
	return a.length
}

// OwnBytes returns the memory of an array that no set counts, and otherwise 0.
func (a *Array[T]) OwnBytes() int {
	if a == nil || a.set != nil {
		return 0
	}
	return a.length * sizeOf[T]()
}

// Slice returns the items that exist of those in a range. They must not be changed, and whoever keeps them should copy
// them, as they may hold the whole array in memory.
func (a *Array[T]) Slice(from, to int) []T {
	if to = min(to, a.Len()); from < 0 || from >= to {
		return nil
	}
	if items := a.memory.Load(); items != nil {
		return (*items)[from:to]
	}
	items := make([]T, to-from)
	a.read(items, from)
	return items
}

func (a *Array[T]) read(into []T, from int) {
	if err := a.disk.read(bytesOf(into), from*sizeOf[T]()); err != nil {
		clear(into)
		a.set.fail(err)
	}
}

// At returns an item that exists.
func (a *Array[T]) At(i int) T { return a.Slice(i, i+1)[0] }

func (a *Array[T]) spill() error {
	items := *a.memory.Load()
	a.disk = a.set.store.newExtent()
	if err := a.disk.append(bytesOf(items)); err != nil {
		a.disk = nil
		return err
	}
	a.set.pinned.Lock()
	a.set.disk.Add(int64(a.disk.size))
	a.set.pinned.Unlock()
	a.memory.Store(nil)
	a.set.memory.Add(-int64(cap(items) * sizeOf[T]()))
	return nil
}

// A Window reads the first of these from disk at least, and up to the second while it is moved forward in small steps.
const windowBytes, longWindowBytes = 256, 16 << 10

// Window reads an array for one goroutine, with one read from disk for items that are near each other.
type Window[T any] struct {
	array *Array[T]
	from  int
	items []T
}

// Window returns a window that has read nothing yet.
func (a *Array[T]) Window() Window[T] { return Window[T]{array: a} }

// From returns the items from an index on: at least so many, unless the array ends first. It is otherwise like Slice.
func (w *Window[T]) From(i, atLeast int) []T {
	length := w.array.Len()
	if i < 0 || i >= length {
		return nil
	}
	if atLeast = min(atLeast, length-i); i < w.from || i+atLeast > w.from+len(w.items) {
		if all := w.array.memory.Load(); all != nil {
			w.from, w.items = 0, *all
		} else {
			count := windowBytes / sizeOf[T]()
			if i >= w.from && i <= w.from+2*len(w.items) {
				count = max(count, min(2*len(w.items), longWindowBytes/sizeOf[T]()))
			}
			w.from, w.items = i, w.array.Slice(i, i+max(atLeast, count))
		}
	}
	return w.items[i-w.from:]
}

// CString returns the bytes from an offset up to a NUL. If there is none within a limit, it returns those that it has searched.
func CString(w *Window[byte], offset, limit int) (text []byte, ended bool) {
	for _, wanted := range [...]int{min(windowBytes/2, limit), min(4*windowBytes, limit), limit} {
		text = w.From(offset, wanted)
		if text, _, ended = bytes.Cut(text[:min(len(text), limit)], []byte{0}); ended {
			break
		}
	}
	return text, ended
}

// Reader reads an array of bytes as a file.
type Reader struct{ *Array[byte] }

// ReadAt implements io.ReaderAt.
func (r Reader) ReadAt(into []byte, offset int64) (int, error) {
	n := copy(into, r.Slice(int(offset), int(offset)+len(into)))
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}
