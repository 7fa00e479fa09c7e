package capture

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Runtime describes one that has a walker.
type Runtime struct {
	Name   string // such as "python"
	Source string // such as "cpython"
	Walker *code.Walker
	Tag    uint64 // which the walker gives to begin_walk
	// Probe finds the runtime in a process. If it fails it is called again, when the mappings change and for a few
	// seconds, since the process may only be starting. After that, its error is the reason that users read.
	Probe func(*remote.Memory, []code.Mapping) (Found, error)
}

// Found is a runtime in one process.
type Found struct {
	Runtime string // such as "python 3.13"
	Version string // such as "3.13.5"
	Config  []byte // for the walker
}

// UnsupportedError is a failure of Probe that will not pass.
type UnsupportedError struct {
	Found
	Reason string
}

func (e *UnsupportedError) Error() string { return e.Reason }

const (
	firstRetry, retries = 5 * time.Millisecond, 9
	maxProblems         = 8
	maxPagedIn          = 64 // for one sample
)

// Base is the part of a code.Source that attaches a walker, and reports on it. It names no generated code.
type Base struct {
	Memory *remote.Memory

	runtime  *Runtime
	target   code.Target
	probed   code.Mappings
	failures int
	retryAt  time.Time
	settled  bool            // no further Probe is needed
	identity remote.Identity // as of just before the latest Probe

	mu         sync.Mutex // guards the rest, which only the source's own goroutine writes
	attachment code.Attachment
	found      Found
	failure    string // why there is no walker
	problems   []string
	used       bool // a sample has had its frames
}

// NewBase does no I/O.
func NewBase(runtime *Runtime, target code.Target) *Base {
	return &Base{Memory: remote.Of(int(target.PID)), runtime: runtime, target: target}
}

// Refresh implements code.Source.
func (b *Base) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	if exited {
		b.Memory.Abandon()
	}
	if b.settled || exited || b.target.Capturer == nil {
		return false, 0
	}
	if changed := code.Grown(maps, b.probed); changed && b.failures <= retries {
		b.failures = 0
	} else if wait := time.Until(b.retryAt); !changed && b.failures > retries {
		return false, 0
	} else if !changed && wait > 0 {
		return false, wait
	}
	b.probed = maps
	b.identity, _ = b.Memory.Identity() // without one, StillRuns is false
	found, err := b.runtime.Probe(b.Memory, code.List(maps))
	if b.settled = b.takeProbe(found, err); b.settled || b.failures > retries {
		return false, 0
	}
	again = firstRetry << b.failures
	b.failures++
	b.retryAt = time.Now().Add(again)
	return false, again
}

func (b *Base) takeProbe(found Found, err error) (final bool) {
	var attachment code.Attachment
	var failure string
	unsupported, isUnsupported := errors.AsType[*UnsupportedError](err)
	switch {
	case err == nil:
		attachment = b.target.Capturer.Attach(b.target, b.runtime.Walker, found.Config)
	case errors.Is(err, remote.ErrGone):
	case isUnsupported:
		found, failure = unsupported.Found, unsupported.Reason
	case errors.Is(err, os.ErrPermission):
		failure = fmt.Sprintf("%s's functions need BPF and the right to read the process: run proffs as root", b.runtime.Name)
	case b.failures < retries:
		return false
	default:
		b.update(func() { b.failure = err.Error() })
		return false
	}
	b.update(func() { b.attachment, b.found, b.failure = attachment, found, failure })
	return true
}

func (b *Base) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// Accept reports whether a walk is this runtime's. If it is, it pages in what the walker could not read, so that
// later walks can. BPF cannot wait for a page that is swapped out, or that the process has never touched.
func (b *Base) Accept(walked []byte) bool {
	if !HasTag(walked, b.runtime.Tag) {
		return false
	}
	if !b.used {
		b.update(func() { b.used = true })
	}
	pagedIn := 0
	for kind, entry := range Entries(walked) {
		if kind == kindAbsent && pagedIn < maxPagedIn {
			_, _ = b.Memory.Word(entry.Word(0) &^ 7) // a bad address is the frame's problem
			pagedIn++
		}
	}
	return true
}

// StillRuns reports whether the process is still the program that Probe found. Call it after reading text at an address
// from a walk: by then the PID may be that of a setuid program, or of another user's process.
func (b *Base) StillRuns() bool {
	return b.attachment != nil && b.identity.Address != 0 && b.Memory.ReadVerified(&b.identity) == nil
}

// Read reads the memory of the program that Probe found, and fails if the process is no longer that.
func (b *Base) Read(spans ...remote.Span) error { return b.Memory.ReadVerified(&b.identity, spans...) }

// Problem adds a line to the process's status, unless it is there.
func (b *Base) Problem(text string) {
	if len(b.problems) < maxProblems && !slices.Contains(b.problems, text) {
		b.update(func() { b.problems = append(slices.Clip(b.problems), text) })
	}
}

// Status implements code.Source.
func (b *Base) Status() code.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := code.Status{Runtime: b.found.Runtime, Version: b.found.Version, Hint: b.failure, Problems: b.problems, OnlySplices: true, Calm: true}
	if b.failure != "" {
		status.Problems = append([]string{b.failure}, b.problems...)
	}
	if b.attachment == nil {
		if b.used {
			status.Source = b.runtime.Source // a child that its parent's walker has served
		}
		return status
	}
	if err := b.attachment.Err(); err == nil {
		status.Source = b.runtime.Source
	} else {
		status.Hint = fmt.Sprintf("%s's functions are read with BPF, but %v", b.runtime.Name, err)
	}
	return status
}

// Close implements code.Source.
func (b *Base) Close() {
	b.Memory.Abandon()
	b.probed = nil
	if b.attachment != nil {
		b.attachment.Close()
	}
}

// Step implements code.Source.
func (*Base) Step(*code.Cursor) (code.Step, bool) { return code.Step{}, false }

// Names implements code.Source.
func (*Base) Names(uint64, code.Time, code.Time) []code.Span { return nil }

// Code implements code.Source.
func (*Base) Code() []code.Region { return nil }

// Loads implements code.Source.
func (*Base) Loads() []code.Load { return nil }
