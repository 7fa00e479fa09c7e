// Gomemory allocates in known shares, from when a line arrives on its input. It then prints the bytes of the function that
// matters most, and waits for the end of its input.
//
//	split   70, 20 and 10 percent of the bytes, in objects of 64 bytes, 3 KiB and 1 MiB; and one tiny object of a rare size a round
//	leak    keeps small and large objects, beside ten times as much garbage of the same sizes
package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
)

const mebibyte = 1 << 20

var (
	sink  []byte //nolint:unused // written so that the objects are on the heap
	kept  [1 << 17][]byte
	count int
)

//go:noinline
func seventy() {
	for range 7 * mebibyte / 64 {
		sink = make([]byte, 64)
	}
}

//go:noinline
func twenty() {
	for range 2 * mebibyte / 3072 {
		sink = make([]byte, 3072)
	}
}

//go:noinline
func ten() { sink = make([]byte, mebibyte) }

// rare takes a new span of each of many classes after every collection, and uses next to none of it.
//
//go:noinline
func rare() {
	for size := 80; size <= 512; size += 16 {
		sink = make([]byte, size)
	}
}

//go:noinline
func leak(size int) { kept[count], count = make([]byte, size), count+1 }

//go:noinline
func garbage(size int) { sink = make([]byte, size) }

func main() {
	fmt.Println("ready")
	input := bufio.NewReader(os.Stdin)
	_, _ = input.ReadString('\n')
	bytes := 0
	if os.Args[1] == "split" {
		for range 100 {
			seventy()
			twenty()
			ten()
			rare()
			bytes += 7 * mebibyte
		}
	} else {
		for range 1_000_000 {
			size := 512
			if rand.IntN(256) == 0 {
				size = 128 << 10
			}
			if rand.IntN(11) == 0 {
				leak(size)
				bytes += size
			} else {
				garbage(size)
			}
		}
		runtime.GC()
	}
	fmt.Println(bytes)
	_, _ = io.Copy(io.Discard, input)
}
