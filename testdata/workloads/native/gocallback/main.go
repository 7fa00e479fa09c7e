// Command gocallback calls C, which calls Go. Each callback first moves its goroutine's stack, and overwrites the old one.
package main

// #cgo CFLAGS: -fno-omit-frame-pointer
// void calls_back(void);
import "C"

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

// Sink is exported so that what is stored in it counts as used.
var Sink int

//go:noinline
func cpuTime() time.Duration {
	const processCPUTime = 2
	var now syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, processCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

//go:noinline
func spin() {
	for end := cpuTime() + 100*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 1_000_000; i++ {
			Sink += i
		}
	}
}

//go:noinline
func grow(n int) int {
	if n == 0 {
		return 0
	}
	return grow(n-1) + 1
}

// bystander waits with many frames on a stack of the first size.
//
//go:noinline
func bystander(n int, ready chan<- bool) {
	if n == 0 {
		ready <- true
		select {}
	}
	bystander(n-1, ready)
}

//export calledBack
func calledBack() {
	Sink = grow(1000)
	ready := make(chan bool)
	for i := 0; i < 100; i++ {
		go bystander(20, ready)
		<-ready
	}
	spin()
}

//go:noinline
func callsC(done chan<- bool) {
	C.calls_back()
	done <- true
}

func main() {
	runtime.GOMAXPROCS(1)
	done := make(chan bool)
	go callsC(done)
	<-done
}
