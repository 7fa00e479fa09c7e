package spill

import (
	"fmt"
	"io"
	"slices"
)

// bufferBytes is how much a Builder writes to disk at a time.
const bufferBytes = 64 << 10

// Builder makes an Array, for one goroutine. It keeps the items in memory for as long as its set has room for them.
type Builder[T any] struct {
	set     *Set
	items   []T     // all of them, or with disk those not yet written
	disk    *extent // nil while they are in memory
	written int
	err     error
}

// NewBuilder returns a builder that expects so many items, though it takes any number.
func NewBuilder[T any](set *Set, expected int) *Builder[T] {
	b := &Builder[T]{set: set}
	b.grow(expected)
	return b
}

// Len returns the number of items so far.
func (b *Builder[T]) Len() int { return b.written + len(b.items) }

// Append adds an item.
func (b *Builder[T]) Append(item T) {
	if len(b.items) == cap(b.items) {
		b.grow(max(2*len(b.items), 64))
	}
	b.items = append(b.items, item)
}

// grow makes space in b.items: up to a capacity if memory has room for that, and otherwise by writing them out.
func (b *Builder[T]) grow(capacity int) {
	switch {
	case b.disk != nil:
		b.flush()
	case b.set.take(capacity * sizeOf[T]()):
		b.items = append(make([]T, 0, capacity), b.items...)
	default:
		b.disk = b.set.newExtent()
		b.flush()
		b.items = make([]T, 0, bufferBytes/sizeOf[T]())
	}
}

func (b *Builder[T]) flush() {
	if b.err == nil {
		b.err = b.disk.append(bytesOf(b.items))
	}
	b.written, b.items = b.Len(), b.items[:0]
}

// Finish returns the array. If that could not be written it is empty, and the set's Err says why.
func (b *Builder[T]) Finish() *Array[T] {
	if b.disk != nil {
		if b.flush(); b.err != nil {
			b.set.fail(b.err)
			return nil
		}
		b.set.disk.Add(int64(b.disk.size))
		return &Array[T]{set: b.set, length: b.written, disk: b.disk}
	}
	if len(b.items) < cap(b.items)*3/4 {
		b.items = slices.Clone(b.items)
	}
	a := Of(b.items)
	if a.set = b.set; b.set != nil && a.length > 0 {
		b.set.memory.Add(int64(cap(b.items) * sizeOf[T]()))
		b.set.mu.Lock()
		defer b.set.mu.Unlock()
		b.set.inMemory = append(b.set.inMemory, a)
	}
	return a
}

// Copy makes an array of all that a reader gives. If that is as much as expected, memory is taken only once.
func Copy(set *Set, r io.Reader, expected int) (*Array[byte], error) {
	b := NewBuilder[byte](set, expected+1) // with space to find the end
	for b.err == nil {
		if len(b.items) == cap(b.items) {
			b.grow(max(2*len(b.items), smallBytes))
		}
		n, err := r.Read(b.items[len(b.items):cap(b.items)])
		if b.items = b.items[:len(b.items)+n]; err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	a := b.Finish()
	return a, b.err
}

// CopyAt copies a part of a file. As the size is untrusted, it first checks that the last byte exists.
func CopyAt(set *Set, file io.ReaderAt, offset, size uint64) (*Array[byte], error) {
	if size == 0 {
		return nil, nil
	}
	if n, err := file.ReadAt(make([]byte, 1), int64(offset+size-1)); n == 0 {
		return nil, fmt.Errorf("the file is cut short: %w", err)
	}
	a, err := Copy(set, io.NewSectionReader(file, int64(offset), int64(size)), int(size))
	if err == nil && a.Len() < int(size) {
		return nil, io.ErrUnexpectedEOF
	}
	return a, err
}
