package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Exit statuses. Those of `run` are env(1)'s, which leave the low numbers to the profiled command.
const (
	statusFailed    = 1
	statusUsage     = 2
	statusRunFailed = 125
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128 // plus the signal
)

// exit is an error that chooses how proffs ends.
type exit struct {
	status int
	signal syscall.Signal // if not 0, die of it
	cause  error          // printed first; nil if it has been printed already
}

func (e exit) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

// exitLike ends proffs the way a child ended.
func exitLike(child syscall.WaitStatus) exit {
	if child.Signaled() {
		return exit{status: statusSignalled + int(child.Signal()), signal: child.Signal()}
	}
	return exit{status: child.ExitStatus()}
}

func (e exit) now() {
	if e.cause != nil {
		printError(e.cause)
	}
	if e.signal != 0 {
		raise(e.signal)
	}
	os.Exit(e.status)
}

func printError(err error) { fmt.Fprintln(os.Stderr, "proffs:", err) }

// raise kills this process with a signal, since a shell stops a loop for a child that died of SIGINT but not for one
// that exited with 130. It returns if the kernel will not deliver the signal, as to PID 1 of a namespace.
func raise(signal syscall.Signal) {
	// Dump no core of our own, which could overwrite the child's.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// os/signal cannot remove the runtime's own handlers, which turn SIGSEGV into a traceback and ignore SIGUSR1.
	var defaultAction [4]uint64 // struct sigaction, all zero
	const sigsetBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&defaultAction)), 0, sigsetBytes, 0, 0)
	runtime.LockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), signal)
}
