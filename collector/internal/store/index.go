package store

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

const (
	indexShards     = 32
	indexEntryBytes = 8 // a slot of 4 bytes, in an index that is half full
)

// Index finds a table's entries by hash, and holds nothing but their ids. Its shards grow one at a time, so that no
// single insert has to rehash a large table.
type Index[ID ~uint32] struct {
	shards [indexShards]indexShard[ID]
	slots  int
}

// indexShard's slots hold id+1, or 0 if free. The bits that no id needs hold some of the hash, so that a search
// seldom loads an entry that does not match.
type indexShard[ID ~uint32] struct {
	slots  []ID
	used   int
	idMask ID
}

// Find returns the id with a hash for which is holds.
func (x *Index[ID]) Find(hash uint32, is func(ID) bool) (ID, bool) {
	shard := &x.shards[hash%indexShards]
	if len(shard.slots) == 0 {
		return 0, false
	}
	tag := shard.tag(hash)
	for i := shard.home(hash); shard.slots[i] != 0; i = shard.next(i) {
		if bare := shard.slots[i] ^ tag; bare <= shard.idMask && is(bare-1) {
			return bare - 1, true
		}
	}
	return 0, false
}

// Insert adds an id. hashOf gives the hash of an earlier one.
func (x *Index[ID]) Insert(hash uint32, id ID, hashOf func(ID) uint32) {
	shard := &x.shards[hash%indexShards]
	if id >= shard.idMask {
		shard.widen(id + 1)
	}
	if shard.used*4 >= len(shard.slots)*3 {
		x.slots += shard.grow(hashOf)
	}
	shard.place(hash, id)
	shard.used++
}

// grow returns the number of slots added.
func (s *indexShard[ID]) grow(hashOf func(ID) uint32) int {
	old := s.slots
	s.slots = make([]ID, max(8, s.used*2))
	// Each hash costs a cache miss. In a loop with no branch to mispredict, the processor waits for many at once.
	var hashes [64]uint32
	for group := range slices.Chunk(slices.DeleteFunc(old, func(slot ID) bool { return slot == 0 }), len(hashes)) {
		for i, slot := range group {
			hashes[i] = hashOf(slot&s.idMask - 1)
		}
		for i, slot := range group {
			s.place(hashes[i], slot&s.idMask-1)
		}
	}
	return len(s.slots) - len(old)
}

// reserve sizes an empty index for n entries.
func (x *Index[ID]) reserve(n int) {
	if size := n * 2 / indexShards; size >= 8 {
		for i := range x.shards {
			x.shards[i].slots = make([]ID, size)
		}
		x.slots = size * indexShards
	}
}

func (x *Index[ID]) bytes() int { return x.slots * 4 }

func (s *indexShard[ID]) home(hash uint32) int { return int(uint64(hash) * uint64(len(s.slots)) >> 32) }

// tag is the part of a hash that a slot keeps: its low bits, since home uses the high ones.
func (s *indexShard[ID]) tag(hash uint32) ID { return ID(bits.Reverse32(hash/indexShards)) &^ s.idMask }

// widen gives ids enough bits for n, and at least 16, by shortening the tags.
func (s *indexShard[ID]) widen(n ID) {
	mask := ID(1<<max(bits.Len32(uint32(n)), 16) - 1)
	if s.used > 0 {
		for i := range s.slots {
			s.slots[i] &^= mask &^ s.idMask
		}
	}
	s.idMask = mask
}

func (s *indexShard[ID]) next(i int) int {
	if i++; i < len(s.slots) {
		return i
	}
	return 0
}

func (s *indexShard[ID]) place(hash uint32, id ID) {
	i := s.home(hash)
	for s.slots[i] != 0 {
		i = s.next(i)
	}
	s.slots[i] = s.tag(hash) | (id + 1)
}

// hashed is an entry that is its own key.
type hashed interface {
	comparable
	hash() uint32
}

// Intern returns the id of an entry, which it adds unless the index has it.
func Intern[ID ~uint32, T hashed](table *Table[ID, T], x *Index[ID], entry T) ID {
	if id, ok := x.Find(entry.hash(), func(id ID) bool { return *table.At(id) == entry }); ok {
		return id
	}
	return appendIndexed(table, x, entry)
}

func appendIndexed[ID ~uint32, T hashed](table *Table[ID, T], x *Index[ID], entry T) ID {
	id := table.Append(entry)
	x.Insert(entry.hash(), id, func(id ID) uint32 { return (*table.At(id)).hash() })
	return id
}

// textSeed differs in each process, so no profiled program can choose names that collide.
var textSeed = maphash.MakeSeed()

// InternText is Intern for a text.
func InternText(texts *Texts, x *Index[TextID], text string) TextID {
	hashOf := func(text string) uint32 { return uint32(maphash.String(textSeed, text)) }
	hash := hashOf(text)
	id, ok := x.Find(hash, func(id TextID) bool { return texts.At(id) == text })
	if !ok {
		id = texts.Append(text)
		x.Insert(hash, id, func(id TextID) uint32 { return hashOf(texts.At(id)) })
	}
	return id
}

// Mix folds one more word into a hash.
func Mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return high ^ low
}

// HashWord returns a hash for an Index.
func HashWord(word uint64) uint32 { return uint32(Mix(Mix(0, word), 0)) }

func pair[A, B ~uint32](a A, b B) uint64 { return uint64(a)<<32 | uint64(b) }
