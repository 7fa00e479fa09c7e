// Gopgo spends its time in two functions that are too large to inline without a profile. With an argument, it spends
// it in the standard library instead.
package main

import (
	"os"
	"slices"
	"syscall"
	"time"
)

var sink uint64 //nolint:unused // written so that the work is not optimized away

func mix(x uint64) uint64 {
	for range 20 {
		x ^= x<<13 + x>>7 + x<<17 + x>>3 + x<<5 + x>>11 + x<<23
		x += x<<3 ^ x>>9 ^ x<<19 ^ x>>5 ^ x<<7 ^ x>>15 ^ x<<29
		x -= x<<2 | x>>8 | x<<18 | x>>4 | x<<6 | x>>14 | x<<28
	}
	return x
}

func fold[T uint32 | uint64](x T) T {
	for range 20 {
		x ^= x<<13 + x>>7 + x<<17 + x>>3 + x<<5 + x>>11 + x<<23
		x += x<<3 ^ x>>9 ^ x<<19 ^ x>>5 ^ x<<7 ^ x>>15 ^ x<<29
		x -= x<<2 | x>>8 | x<<18 | x>>4 | x<<6 | x>>14 | x<<28
	}
	return x
}

//go:noinline
func compute() {
	for i := range uint64(10000) {
		sink += mix(i)
		sink += fold(i)
	}
}

//go:noinline
func rank() {
	prices := make([]uint64, 10000)
	for i := range prices {
		prices[i] = uint64(i) * 0x9e3779b97f4a7c15
	}
	slices.Sort(prices)
	sink += prices[1]
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	for cpuTime() < 300*time.Millisecond {
		if len(os.Args) > 1 {
			rank()
		} else {
			compute()
		}
	}
}
