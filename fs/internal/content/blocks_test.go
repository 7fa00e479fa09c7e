package content

import (
	"bytes"
	"fmt"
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

func TestALongTextIsHeldInLessThanItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var (
		blocks Blocks
		want   Bytes
	)
	for line := 0; len(want) < 8*plainBlocks*blockBytes; line++ {
		data := fmt.Appendf(nil, "{\"samples\": %d, \"image\": \"libc.so.6\", \"method\": \"space::Class::method\"}\n", line)
		if line == 50_000 { // a stretch that does not compress
			data = make([]byte, 3*blockBytes)
			_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		}
		_, _ = blocks.Write(data)
		want = append(want, data...)
	}
	if blocks.Size() != len(want) || blocks.Held() > len(want)/2 {
		t.Errorf("%d bytes have the size %d, and hold %d", len(want), blocks.Size(), blocks.Held())
	}
	if all, _ := All(&blocks, nil); !bytes.Equal(all, want) {
		t.Error("the whole text differs")
	}
	for range 200 {
		offset, buffer := random.IntN(len(want)+10), make([]byte, random.IntN(2*blockBytes))
		if !bytes.Equal(blocks.Slice(buffer, offset), want.Slice(buffer, offset)) {
			t.Fatalf("%d bytes at %d of %d differ", len(buffer), offset, len(want))
		}
	}
}
