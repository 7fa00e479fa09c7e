// Package content is what an open file gives to read: bytes, or a text that is written as it is read, since it is far
// larger than what it is made from.
package content

// Content never changes, and is safe for concurrent use.
type Content interface {
	// Size is its length.
	Size() int
	// Held is the memory that it keeps.
	Held() int
	// Slice returns len(buffer) bytes from an offset, or those that there are. It may write them into buffer.
	Slice(buffer []byte, offset int) []byte
}

// Bytes is content that is all in memory.
type Bytes []byte

// Size implements Content.
func (b Bytes) Size() int { return len(b) }

// Held implements Content.
func (b Bytes) Held() int { return cap(b) }

// Slice implements Content.
func (b Bytes) Slice(buffer []byte, offset int) []byte {
	rest := b[min(offset, len(b)):]
	return rest[:min(len(buffer), len(rest))]
}

// Joined is one content followed by another.
type Joined struct{ First, Second Content }

// Size implements Content.
func (j Joined) Size() int { return j.First.Size() + j.Second.Size() }

// Held implements Content.
func (j Joined) Held() int { return j.First.Held() + j.Second.Held() }

// Slice implements Content.
func (j Joined) Slice(buffer []byte, offset int) []byte {
	if offset >= j.First.Size() {
		return j.Second.Slice(buffer, offset-j.First.Size())
	}
	n := copy(buffer, j.First.Slice(buffer, offset))
	return buffer[:n+copy(buffer[n:], j.Second.Slice(buffer[n:], 0))]
}

// Of takes the results of a function that makes bytes.
func Of(b []byte, err error) (Content, error) { return Bytes(b), err }

// All takes the results of a function that makes content, and gives all of its bytes.
func All(c Content, err error) ([]byte, error) {
	if b, whole := c.(Bytes); whole || err != nil {
		return b, err
	}
	return c.Slice(make([]byte, c.Size()), 0), nil
}
