// Package signals tells whether a thread that waits for a FUSE request is being ended.
//
// The kernel sends one INTERRUPT for the first signal of any kind, and nothing for those that follow, not even for
// SIGKILL (request_wait_answer in fs/fuse/dev.c). Nor does it restart a call that fails with EINTR, whatever
// SA_RESTART says. So a request must not fail for SIGURG or SIGCHLD, and must still notice a SIGKILL after one. Signals
// stay pending while the thread waits, so /proc shows them.
package signals

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	firstPoll, slowestPoll = 10 * time.Millisecond, 500 * time.Millisecond

	// hiddenTimeout is how long after a signal a thread waits that /proc does not show, as one outside our PID namespace.
	// It is longer than a save waits for names, so a harmless signal fails only a request that is stuck.
	hiddenTimeout = time.Minute
)

// set has bit N-1 for signal N.
type set uint64

func setOf(signals ...syscall.Signal) (s set) {
	for _, signal := range signals {
		s |= 1 << (signal - 1)
	}
	return s
}

// State is what /proc/TID/status says of a thread.
type State struct {
	pending, blocked, ignored, caught set

	// Exiting says that exit is closing the thread's files. The kernel drops any signal that is sent to it now.
	Exiting bool
}

// Read returns a thread's state, if /proc shows it.
func Read(tid int32) (State, bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	return parse(string(status)), err == nil
}

func parse(status string) (s State) {
	var own, shared set
	for line := range strings.Lines(status) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		mask, _ := strconv.ParseUint(value, 16, 64) // used only for the keys that have one
		switch key {
		case "SigPnd":
			own = set(mask)
		case "ShdPnd":
			shared = set(mask)
		case "SigBlk":
			s.blocked = set(mask)
		case "SigIgn":
			s.ignored = set(mask)
		case "SigCgt":
			s.caught = set(mask)
		case "FDSize":
			s.Exiting = value == "0"
		}
	}
	if s.Exiting { // an ordinary exit_group sends SIGKILL to the other threads; kill -9 shows among the shared signals
		own &^= setOf(syscall.SIGKILL)
	}
	s.pending = own | shared
	return s
}

// Terminating reports whether a signal will kill the thread, or asks it to end: SIGINT and SIGTERM count even if they
// have a handler, as they do in an interactive shell.
func (s State) Terminating() bool {
	notFatal := setOf(syscall.SIGCHLD, syscall.SIGCONT, syscall.SIGURG, syscall.SIGWINCH,
		syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	handled := s.caught &^ setOf(syscall.SIGINT, syscall.SIGTERM)
	return s.pending&^(s.blocked|s.ignored|notFatal|handled) != 0
}

// Watch returns a context that is canceled once the thread is terminating. It does not look before interrupted is
// closed. Call stop when the request is answered.
func Watch(tid int32, interrupted <-chan struct{}) (ctx context.Context, stop context.CancelFunc) {
	ctx, stop = context.WithCancel(context.Background())
	go func() {
		defer stop()
		select {
		case <-interrupted:
		case <-ctx.Done():
			return
		}
		since := time.Now()
		for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
			if state, shown := Read(tid); state.Terminating() || !shown && time.Since(since) >= hiddenTimeout {
				return
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, stop
}
