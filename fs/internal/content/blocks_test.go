package content

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBlocksReadAsTheirBytesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var (
		blocks Blocks
		want   Bytes
	)
	for _, size := range []int{0, 1, blockBytes - 1, 0, blockBytes, 7, 2*blockBytes + 3} {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		if n, err := blocks.Write(data); n != size || err != nil {
			t.Fatalf("wrote %d of %d: %v", n, size, err)
		}
		if want = append(want, data...); blocks.Size() != len(want) || blocks.Held() < len(want) {
			t.Fatalf("%d bytes have the size %d, and hold %d", len(want), blocks.Size(), blocks.Held())
		}
		for range 20 {
			offset, buffer := random.IntN(len(want)+10), make([]byte, random.IntN(2*blockBytes))
			if !bytes.Equal(blocks.Slice(buffer, offset), want.Slice(buffer, offset)) {
				t.Fatalf("%d bytes at %d of %d differ", len(buffer), offset, len(want))
			}
		}
	}
}
