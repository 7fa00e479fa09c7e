// Command goswitch spends its time where Go's runtime has left the goroutine's stack. Go 1.21 must compile it.
package main

import (
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
	"unsafe"
)

// Sink is exported so that what is stored in it counts as used.
var Sink int

// repeat calls a function until the process has used some more CPU time.
//
//go:noinline
func repeat(work func()) {
	cpuTime := func() time.Duration {
		const processCPUTime = 2
		var now syscall.Timespec
		_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, processCPUTime, uintptr(unsafe.Pointer(&now)), 0)
		return time.Duration(now.Nano())
	}
	for end := cpuTime() + 200*time.Millisecond; cpuTime() < end; {
		work()
	}
}

//go:noinline
func deep(n int) int {
	if n == 0 {
		return 0
	}
	return deep(n-1) + 1
}

// ping and pong grow the stack in turn, and pong is called through a pointer.
var pong func(int) int

//go:noinline
func ping(n int) int {
	if n == 0 {
		return 0
	}
	var room [256]int
	room[n%len(room)] = pong(n - 1)
	return room[Sink%len(room)]
}

//go:noinline
func pongs(n int) int {
	var room [300]int
	room[n%len(room)] = ping(n)
	return room[Sink%len(room)]
}

func inNewGoroutine(recurse func(int) int, depth int) {
	done := make(chan int)
	go func() { done <- recurse(depth) }()
	<-done
}

//go:noinline
func readsClock() {
	for i := 0; i < 10_000; i++ {
		Sink += int(time.Since(time.Now()))
	}
}

//go:noinline
func readsStatistics() {
	var stats runtime.MemStats
	for i := 0; i < 100; i++ {
		runtime.ReadMemStats(&stats) // which works on the thread's stack
	}
}

//go:noinline
func yields() {
	for i := 0; i < 10_000; i++ {
		runtime.Gosched()
	}
}

// faults has the runtime's signal handler interrupt a function that has a frame.
//
//go:noinline
func faults(p *int) {
	defer func() { _ = recover() }()
	Sink = *p
}

//go:noinline
func faultsOften() {
	for i := 0; i < 100; i++ {
		faults(nil)
	}
}

//go:noinline
func forks() {
	pid, err := syscall.ForkExec("/", nil, nil) // which fails in the child
	if err == nil {
		panic(pid)
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	pong = pongs
	repeat(func() { inNewGoroutine(deep, 50_000) })
	repeat(func() { inNewGoroutine(ping, 200) })
	for _, work := range []func(){readsClock, readsStatistics, yields, faultsOften, forks} {
		repeat(work)
	}
}
