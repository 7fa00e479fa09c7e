// Gomemory allocates in known shares, from when a line arrives on its input. It then prints "done" and the bytes that it
// has allocated or leaked, and waits for another line.
//
//	split   70, 20 and 10 percent of the bytes, in objects of 64 bytes, 3 KiB and 1 MiB; and a few objects of rare sizes
//	leak    keeps small and large objects, beside ten times as much garbage of the same sizes. With the tag withc, C leaks too
package main

import (
	"bufio"
	"fmt"
	"math/rand"
	"os"
	"runtime"
)

const mebibyte = 1 << 20

var (
	sink  []byte //nolint:unused // written so that the objects are on the heap
	kept  [1 << 17][]byte
	count int
)

var alsoLeak = func() {}

//go:noinline
func seventy() {
	for i := 0; i < 7*mebibyte/64; i++ {
		sink = make([]byte, 64)
	}
}

//go:noinline
func twenty() {
	for i := 0; i < 2*mebibyte/3072; i++ {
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
		for i := 0; i < 100; i++ {
			seventy()
			twenty()
			ten()
			rare()
			bytes += 10 * mebibyte
		}
	} else {
		for i := 0; i < 500_000; i++ {
			size := 512
			if rand.Intn(256) == 0 {
				size = 128 << 10
			}
			if rand.Intn(11) == 0 {
				leak(size)
				bytes += size
			} else {
				garbage(size)
			}
		}
		runtime.GC()
		alsoLeak()
	}
	fmt.Println("done", bytes)
	_, _ = input.ReadString('\n')
}
