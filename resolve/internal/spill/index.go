package spill

import "sort"

// blockItems is how many items a search reads.
const blockItems = 64

// Index is an Array in order of a key. It keeps the first key of each block in memory, so a search reads one block.
// The zero value is empty.
type Index[T any] struct {
	*Array[T]
	key    func(*T) uint64
	firsts []uint64
}

// Last returns the last item whose key is at most the given one, and its position, which is -1 if there is none.
func (x *Index[T]) Last(key uint64) (item T, position int) {
	from := (sort.Search(len(x.firsts), func(i int) bool { return x.firsts[i] > key }) - 1) * blockItems
	block := x.Slice(from, from+blockItems)
	i := sort.Search(len(block), func(i int) bool { return x.key(&block[i]) > key }) - 1
	if i < 0 {
		return item, -1
	}
	return block[i], from + i
}

// Bytes returns the memory that the index holds, and that no set counts.
func (x *Index[T]) Bytes() int { return x.OwnBytes() + cap(x.firsts)*sizeOf[uint64]() }

// IndexBuilder makes an Index of items that come in order.
type IndexBuilder[T any] struct {
	*Builder[T]
	index Index[T]
}

// NewIndexBuilder is NewBuilder for an Index.
func NewIndexBuilder[T any](set *Set, expected int, key func(*T) uint64) *IndexBuilder[T] {
	return &IndexBuilder[T]{NewBuilder[T](set, expected), Index[T]{key: key}}
}

// Append adds an item.
func (b *IndexBuilder[T]) Append(item T) {
	first := b.Len()%blockItems == 0
	if b.Builder.Append(item); first {
		b.index.firsts = append(b.index.firsts, b.index.key(&b.items[len(b.items)-1]))
	}
}

// Finish is Builder.Finish.
func (b *IndexBuilder[T]) Finish() Index[T] {
	b.index.Array = b.Builder.Finish()
	return b.index
}
