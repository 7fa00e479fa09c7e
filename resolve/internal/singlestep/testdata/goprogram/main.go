// Calls, closures, defers, panics and assembly, on the main goroutine.
package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
)

// Sink keeps results from being optimized away.
var Sink int

func init() { runtime.LockOSThread() }

// grows makes the stack large enough never to move again.
//
//go:noinline
func grows() {
	var frame [100 << 10]byte
	Sink = bytes.IndexByte(frame[:], 1)
}

//go:noinline
func recovers(n int) {
	defer func() { _ = recover() }()
	panic(n)
}

//go:noinline
func turn(random *rand.Rand, counts map[int]int) {
	switch n := random.IntN(100); random.IntN(6) {
	case 0:
		slices.SortFunc([]int{n % 7, n % 5, n % 3}, func(a, b int) int { return a - b })
	case 1:
		fmt.Fprintf(io.Discard, "%d %s", n, "a")
	case 2:
		counts[n]++
	case 3:
		Sink = int(crc32.ChecksumIEEE(make([]byte, n)))
	case 4:
		Sink = os.Getpid()
	case 5:
		if n < 10 {
			recovers(n)
		}
	}
}

//go:noinline
func run(random *rand.Rand) {
	for counts := map[int]int{}; ; {
		turn(random, counts)
	}
}

func main() {
	debug.SetGCPercent(-1)
	grows()
	Sink = int(crc32.ChecksumIEEE(nil)) // builds its tables
	seed, _ := strconv.ParseUint(os.Args[1], 10, 64)
	run(rand.New(rand.NewPCG(seed, 0)))
}
