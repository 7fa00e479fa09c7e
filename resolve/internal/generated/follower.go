// Package generated joins package jit to the unwinder: it follows each process's runtime within a shared memory
// budget, turns the runtime's names into sites, and replaces those that late records correct.
package generated

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// Runtimes is what the Followers of all processes share.
type Runtimes struct {
	Registry *sites.Registry
	Outbox   *outbox.Outbox
	Log      *slog.Logger
	Capturer jit.Capturer // may be nil
	Budget   Budget
	Off      atomic.Bool // no process's memory or JIT files may be read
}

// Follower keeps up with the runtime of one process. State, Process, TooLarge and CanWait are for any goroutine, and
// the other methods for the process's worker.
type Follower struct {
	shared *Runtimes
	target jit.Target
	onHint func(string)

	process  atomic.Pointer[jit.Process]
	tooLarge atomic.Bool
	canWait  atomic.Bool

	code    *Code // nil until the first Refresh, and after Close
	account account
	trimmed trimmed
	hint    string
}

// trimmed is when the runtime last trimmed its caches for the budget, and what was left.
type trimmed struct {
	at     jit.Time
	cached int
}

// NewFollower returns one that reads nothing before its first Refresh. It calls onHint through the outbox when the
// flag that would give the runtime names changes.
func NewFollower(shared *Runtimes, target jit.Target, onHint func(string)) *Follower {
	return &Follower{shared: shared, target: target, onHint: onHint}
}

// OnOverBudget sets how to have the worker call EndBatch soon. wake is called from any goroutine, and must not block.
func (f *Follower) OnOverBudget(wake func()) { f.account.wake = wake }

// State is RuntimeOff or RuntimeTooLarge if the runtime may not be read, and otherwise RuntimeReady.
func (f *Follower) State() unwind.RuntimeState {
	switch {
	case f.shared.Off.Load():
		return unwind.RuntimeOff
	case f.tooLarge.Load():
		return unwind.RuntimeTooLarge
	}
	return unwind.RuntimeReady
}

// Process returns the latest runtime, closed or not. It is nil before the first Refresh.
func (f *Follower) Process() *jit.Process { return f.process.Load() }

// TooLarge reports whether the runtime was dropped for its memory.
func (f *Follower) TooLarge() bool { return f.tooLarge.Load() }

// CanWait is jit.Process.Calm as of the last EndBatch.
func (f *Follower) CanWait() bool { return f.canWait.Load() }

// Code returns nil unless the runtime is open.
func (f *Follower) Code() *Code { return f.code }

// Refresh opens the runtime if need be, and catches up with it. It returns how soon to call again; 0 is no need.
func (f *Follower) Refresh(s space.Space, exited bool) time.Duration {
	defer panics.Recover(f.shared.Log, "a process's generated code", f.Close)
	if f.code == nil {
		f.code = newCode(f.shared.Registry, f.target)
		f.process.Store(f.code.runtime)
	}
	late, again := f.code.runtime.CatchUp(s, exited)
	if late {
		f.code.revise()
	}
	if hint := f.code.runtime.Report().Hint; hint != f.hint {
		f.hint = hint
		f.shared.Outbox.Post(func() { f.onHint(hint) })
	}
	if exited {
		return 0
	}
	return again
}

// EndBatch publishes what a batch of samples has shown of the runtime, and keeps it within the budget. All of the
// process's samples up to a time have been named.
func (f *Follower) EndBatch(named jit.Time) {
	defer panics.Recover(f.shared.Log, "a process's generated code", f.Close)
	if f.code != nil && !f.fitBudget(named) {
		f.tooLarge.Store(true)
		f.Close()
	}
	f.canWait.Store(f.code != nil && f.code.runtime.Calm())
}

func (f *Follower) fitBudget(named jit.Time) (fits bool) {
	// A trim passes over all that is cached, so it makes room for a while. One that could not is not repeated at once.
	const trimTo, retryAfter = 0.75, jit.Time(time.Second / 2)
	f.code.trim(1, named, 0)
	held := f.code.usage()
	keep, fits := f.shared.Budget.charge(&f.account, held)
	if !fits || keep == held.cached {
		return fits
	}
	if now := jit.Now(); now-f.trimmed.at > retryAfter || held.cached > f.trimmed.cached*5/4 {
		f.code.trim(trimTo*float64(keep)/float64(held.cached), named, f.shared.Budget.equalShare())
		held = f.code.usage()
		f.trimmed = trimmed{now, held.cached}
		f.shared.Budget.charge(&f.account, held)
	}
	return true
}

// Close drops the runtime's files and names. A later Refresh starts afresh.
func (f *Follower) Close() {
	if code := f.code; code != nil {
		f.code, f.hint = nil, ""
		f.shared.Budget.charge(&f.account, usage{})
		code.runtime.Close()
	}
}

// Reset is Close, and also gives a runtime that was too large another chance.
func (f *Follower) Reset() {
	f.Close()
	f.tooLarge.Store(false)
}
