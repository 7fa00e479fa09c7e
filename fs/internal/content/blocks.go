package content

const blockBytes = 256 << 10

// Blocks is content of a size that is not known until it has been written. Unlike a bytes.Buffer, it never holds it twice.
type Blocks struct {
	blocks [][]byte // all but the last have blockBytes
	size   int
}

// Write appends, and never fails. It must not be called once there are readers.
func (b *Blocks) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if b.size == 0 {
			b.blocks = [][]byte{nil} // most content is small, so the first grows as it must
		} else if b.size%blockBytes == 0 {
			b.blocks = append(b.blocks, make([]byte, 0, blockBytes))
		}
		last, n := &b.blocks[len(b.blocks)-1], min(len(rest), blockBytes-b.size%blockBytes)
		*last, rest, b.size = append(*last, rest[:n]...), rest[n:], b.size+n
	}
	return len(data), nil
}

// Size implements Content.
func (b *Blocks) Size() int { return b.size }

// Held implements Content.
func (b *Blocks) Held() (bytes int) {
	for _, block := range b.blocks {
		bytes += cap(block)
	}
	return bytes
}

// Slice implements Content.
func (b *Blocks) Slice(buffer []byte, offset int) []byte {
	n := 0
	for n < len(buffer) && offset < b.size-n {
		n += copy(buffer[n:], b.blocks[(offset+n)/blockBytes][(offset+n)%blockBytes:])
	}
	return buffer[:n]
}
