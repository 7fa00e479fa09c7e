// Command goshares has the shares of shares.c, under Go names.
package main

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const turns = 1_000_000

// Sink is exported so that the loops that add to it count as used.
var Sink int

//go:noinline
func cpuTime() time.Duration {
	const threadCPUTime = 3
	var now syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

type cart struct{}

//go:noinline
func (*cart) heavy() {
	for end := cpuTime() + 250*time.Millisecond; cpuTime() < end; {
		for i := range turns {
			Sink += i
		}
	}
}

//go:noinline
func light() {
	for end := cpuTime() + 150*time.Millisecond; cpuTime() < end; {
		for i := range turns {
			Sink += i
		}
	}
}

//go:noinline
func middle() {
	light()
	for end := cpuTime() + 100*time.Millisecond; cpuTime() < end; {
		for i := range turns {
			Sink += i
		}
	}
}

func main() {
	runtime.LockOSThread()
	for range 3 {
		new(cart).heavy()
		middle()
	}
}
