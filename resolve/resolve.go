// Package resolve turns the registers and copied stack of a sample into named frames.
//
// The caller tells each Process what it maps, in time order, so a Process is always its address space at the moment
// of the sample in hand. Resolve then unwinds that sample in place if all that it needs is in memory. If not, because
// a binary is new or a frame is JIT code, Defer copies the sample to the process's lane: a goroutine that may wait for
// a disk or read another process. A file that hangs thus holds up its own process and no other.
//
// A frame is a Site, made once for each distinct address of an image. Its name may improve later, when a debug file or
// a runtime's record arrives; Deliver reports that.
//
// Unless its comment says otherwise, a method of Resolver or Process is for one goroutine at a time, and never waits.
package resolve

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = jit.Time

// PID is a process id in our own namespace.
type PID = jit.PID

// Config is how a Resolver is set up.
type Config struct {
	DebugDirs []string // searched for debug files, beside /usr/lib/debug
	Log       *slog.Logger
	Changes   Changes
}

// Changes hears, during Deliver, of names that came late.
type Changes interface {
	// Renamed says that all samples of a site have a better name.
	Renamed(*Site)
	// Replaced says that from a time on, samples of these sites belong to other sites, each for a span of time.
	Replaced(since Time, by map[*Site][]Span)
}

// Span is the site that an address was from a time on, until the next span.
type Span struct {
	From Time
	Site *Site
}

// Resolver names and unwinds the samples of all processes.
type Resolver struct {
	log     *slog.Logger
	changes Changes
	debugFiles

	ctx    context.Context // ends background work
	cancel context.CancelFunc

	lastKey             atomic.Uint64
	jitOn               atomic.Bool
	jitBytes, jitBudget atomic.Int64 // of all lanes together; no budget while it is 0
	jitHolders          atomic.Int64 // the lanes that have a share of jitBytes
	pseudo              pseudoSites
	kernel              kernel
	images              images
	later               lateNames
	queue               queue

	outboxMu sync.Mutex
	outbox   []func() // what other goroutines have finished, for Deliver to run in order
}

// New returns a Resolver.
func New(config Config) *Resolver {
	r := &Resolver{
		log:        config.Log,
		changes:    config.Changes,
		debugFiles: newDebugFiles(config.DebugDirs),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.jitOn.Store(true)
	r.pseudo = r.newPseudoSites()
	r.kernel.init()
	r.images.init()
	r.later.init()
	return r
}

// Close ends the background work. Processes should be given their Exit first.
func (r *Resolver) Close() { r.cancel() }

// SetJIT allows or forbids reading the memory and the JIT files of processes.
func (r *Resolver) SetJIT(on bool) { r.jitOn.Store(on) }

func (r *Resolver) post(finish func()) {
	r.outboxMu.Lock()
	defer r.outboxMu.Unlock()
	r.outbox = append(r.outbox, finish)
}

// Deliver starts work on the samples deferred since the last call, and hands over what has been finished: deferred
// samples to their callbacks, and late names to Changes.
func (r *Resolver) Deliver() {
	r.queue.startLanes()
	r.outboxMu.Lock()
	finished := r.outbox
	r.outbox = nil
	r.outboxMu.Unlock()
	for _, finish := range finished {
		r.runGuarded(finish)
	}
	r.queue.dropFinished()
}

func (r *Resolver) runGuarded(finish func()) {
	defer r.guard("a finished job", nil)
	finish()
}

// Tidy does the chores that are due. It drops the tables of the images that have been unused longest until about
// nativeBudget bytes remain, and sets the bytes that all runtimes' names may take. It returns the bytes held for both.
// Call it once a second.
func (r *Resolver) Tidy(nativeBudget, jitBudget int) int {
	r.jitBudget.Store(int64(jitBudget))
	now := time.Now()
	r.watchModules(now)
	for _, im := range r.images.allLoaded() {
		r.retryLoad(im, retryPause)
	}
	r.nameInBackground()
	fixed := r.kernel.table.Bytes() + r.queue.bytes + r.later.inflated.Expire(now, nativeBudget/2)
	return fixed + r.images.evict(now, nativeBudget-fixed) + int(r.jitBytes.Load())
}

// guard keeps a panic in a parser from costing more than the file or process at hand. It must be deferred directly.
func (r *Resolver) guard(subject string, failed func()) {
	if reason := recover(); reason != nil {
		r.log.Error("internal error; please report it", "in", subject, "panic", reason, "stack", string(debug.Stack()))
		if failed != nil {
			failed()
		}
	}
}
