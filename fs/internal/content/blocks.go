package content

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

const (
	blockBytes  = 64 << 10
	plainBlocks = 16 // most content is smaller, and so costs no time to compress
)

// Blocks is content of a size that is not known until it has been written. Unlike a bytes.Buffer, it never holds it twice,
// and it keeps a long text compressed.
type Blocks struct {
	full   [][]byte // each of blockBytes, or compressed if it is shorter
	last   []byte
	packed []byte // scratch

	mu       sync.Mutex // guards unpacked, of which a reader with a small buffer asks for one part after another
	unpacked []byte
	which    int
}

// Write appends, and never fails. It must not be called once there are readers.
func (b *Blocks) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), blockBytes-len(b.last))
		if len(b.last)+n > max(cap(b.last), blockBytes/4) { // by itself, append would copy the first block many times over
			b.last = append(make([]byte, 0, blockBytes), b.last...)
		}
		if b.last, rest = append(b.last, rest[:n]...), rest[n:]; len(b.last) == blockBytes {
			b.closeLast()
		}
	}
	return len(data), nil
}

func (b *Blocks) closeLast() {
	if len(b.full) >= plainBlocks {
		if b.packed = s2.Encode(b.packed[:cap(b.packed)], b.last); len(b.packed) < blockBytes/2 {
			b.full, b.last = append(b.full, slices.Clone(b.packed)), b.last[:0]
			return
		}
	}
	b.full, b.last = append(b.full, b.last), make([]byte, 0, blockBytes)
}

// Reset drops what has been written. It must not be called once there are readers.
func (b *Blocks) Reset() { b.full, b.last = nil, b.last[:0] }

// Size implements Content.
func (b *Blocks) Size() int { return len(b.full)*blockBytes + len(b.last) }

// Held implements Content.
func (b *Blocks) Held() int {
	bytes := cap(b.last) + 2*cap(b.packed) // unpacked takes no more than packed
	for _, block := range b.full {
		bytes += cap(block)
	}
	return bytes
}

// Slice implements Content.
func (b *Blocks) Slice(buffer []byte, offset int) []byte {
	n := 0
	for n < len(buffer) && offset < b.Size()-n {
		n += b.copyPart(buffer[n:], (offset+n)/blockBytes, (offset+n)%blockBytes)
	}
	return buffer[:n]
}

func (b *Blocks) copyPart(to []byte, block, from int) int {
	if block == len(b.full) {
		return copy(to, b.last[from:])
	} else if len(b.full[block]) == blockBytes {
		return copy(to, b.full[block][from:])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.which != block {
		b.unpacked, _ = s2.Decode(b.unpacked, b.full[block]) // it is what Encode wrote
		b.which = block
	}
	return copy(to, b.unpacked[from:])
}
