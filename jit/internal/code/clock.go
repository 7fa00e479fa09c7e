package code

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Now is the time on the clock of samples.
func Now() Time {
	var now unix.Timespec
	// It cannot fail or block, and unix.ClockGettime would wake the Go runtime's sysmon thread.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&now)), 0)
	return Time(now.Nano())
}
