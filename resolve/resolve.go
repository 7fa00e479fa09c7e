// Package resolve turns the registers and copied stack of a sample into named frames.
//
// The caller tells each Process what it maps, in time order, so a Process is always its address space at the moment
// of the sample in hand. Resolve then unwinds that sample in place if all that it needs is in memory. If not, because
// a binary is new or a frame is a runtime's, Defer copies the sample to the process's worker: a goroutine that may wait
// for a disk or read another process. A file that hangs thus holds up its own process and no other.
//
// A frame is a Site, made once for each distinct address of an image. Its name may improve later, when a debug file or
// a runtime's record arrives; Deliver reports that.
//
// Unless its comment says otherwise, a method of Resolver or Process is for one goroutine at a time, and never waits.
//
// The work is done by the packages under internal. Those to read first are unwind (a stack's frames), lookup (what is
// at an address), images (the mapped files) and worker (deferred samples).
package resolve

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/generated"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/kernel"
	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/refine"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
	"github.com/proffs/proffs/resolve/internal/textcopy"
	"github.com/proffs/proffs/resolve/internal/worker"
)

// Config is how a Resolver is set up. The zero value works.
type Config struct {
	DebugDirs []string     // searched for debug files, beside /usr/lib/debug
	Log       *slog.Logger // nil logs nothing
	Changes   Changes      // may be nil
	Capturer  jit.Capturer // runs the walkers of interpreters; may be nil
}

// Resolver names and unwinds the samples of all processes.
type Resolver struct {
	cancel   context.CancelFunc // ends background work
	markers  *sites.Markers
	kernel   *kernel.Names
	images   *images.Cache
	copies   *textcopy.Finder
	refiner  *refine.Refiner
	runtimes *generated.Runtimes
	queue    *worker.Queue

	processBytes int        // of those that have not exited
	remapped     []*Process // their runtimes have yet to hear of new mappings
}

// New returns a Resolver.
func New(config Config) *Resolver {
	ctx, cancel := context.WithCancel(context.Background())
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	out := new(outbox.Outbox)
	registry := sites.NewRegistry(out, config.Changes)
	locator := debuginfo.NewLocator(config.DebugDirs)
	reader := tables.NewReader(locator)
	cache := images.NewCache(registry, reader, log)
	runtimes := &generated.Runtimes{Registry: registry, Outbox: out, Log: log, Capturer: config.Capturer}
	return &Resolver{
		cancel:   cancel,
		markers:  sites.NewMarkers(registry),
		kernel:   kernel.New(registry, log),
		images:   cache,
		refiner:  refine.New(ctx, log, registry, locator, reader, cache),
		copies:   textcopy.NewFinder(cache, &runtimes.Off),
		runtimes: runtimes,
		queue:    worker.NewQueue(ctx, log, out),
	}
}

// Close ends the background work. Processes should be given their Exit first.
func (r *Resolver) Close() {
	r.cancel()
	r.images.Close()
	r.kernel.Close()
}

// SetJIT allows or forbids reading the memory and the JIT files of processes.
func (r *Resolver) SetJIT(on bool) {
	r.runtimes.Off.Store(!on)
	if capturer := r.runtimes.Capturer; capturer != nil {
		capturer.Enable(on)
	}
}

// Deliver starts work on the samples deferred since the last call, and hands over what has been finished: deferred
// samples to their callbacks, and late names to Changes.
func (r *Resolver) Deliver() {
	for _, p := range r.remapped {
		p.follow()
	}
	r.remapped = slices.Delete(r.remapped, 0, len(r.remapped))
	r.queue.Deliver()
}

// Waiting reports whether a sample taken up to the given time has yet to be delivered.
func (r *Resolver) Waiting(until Time) bool { return r.queue.Waiting(until) }

// Busy reports whether a sample waits or a runtime is followed.
func (r *Resolver) Busy() bool { return r.queue.Bytes() > 0 || r.runtimes.Budget.InUse() }

// Expire stops waiting for the samples taken up to the given time. They are finished with what is in memory, so their
// stacks are cut at the first file that has not been read; its names follow if it ever is.
func (r *Resolver) Expire(until Time) { r.queue.Expire(until, 0) }

// ExpireStalled is Expire for only those processes that have had samples waiting, and none finished, for stuckFor.
func (r *Resolver) ExpireStalled(until Time, stuckFor time.Duration) { r.queue.Expire(until, stuckFor) }

// Improve starts whatever could bring the sites seen so far to the given detail. It may be called from any goroutine.
func (r *Resolver) Improve(detail Detail) []Pending { return r.refiner.Improve(detail >= Lines) }

// Poll is Improve for a reader that comes back every second: it seldom searches again for a missing debug file.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) Poll(detail Detail) []Pending { return r.refiner.Poll(detail >= Lines) }

// Tidy does the periodic work. It drops the tables of the images that have been unused longest, and then moves those in use
// to a temporary file, until about nativeBudget bytes remain. It sets the bytes that all runtimes' names may take. It returns
// the bytes held for both, and for the processes. Call it once a second.
func (r *Resolver) Tidy(nativeBudget, jitBudget int) int {
	r.runtimes.Budget.SetLimit(jitBudget)
	now := time.Now()
	r.kernel.CheckModules(now)
	r.refiner.StartBackground()
	fixed := r.kernel.Bytes() + r.queue.Bytes() + r.refiner.TrimCache(now, nativeBudget/2)
	return fixed + r.images.Evict(now, max(nativeBudget-fixed, nativeBudget/2)) + r.runtimes.Budget.Used() + r.processBytes
}

// SetShare says what each of Tidy's budgets is when memory is not short. That bounds what would be lost for good if it were
// refused: waiting samples, scans of DWARF, and tables and names that cannot be read again.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) SetShare(bytes int) {
	r.queue.SetLimit(bytes)
	r.runtimes.Budget.SetShare(bytes)
	r.refiner.SetShare(bytes)
	r.images.SetShare(bytes)
}

// Rest moves large, unused tables to disk, from where they serve an idle machine as well.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) Rest() { r.images.SpillUnused(2<<20, time.Now()) }

// ReadKernelNames returns once they have been read, so that no sample has to wait for them. It may be called from any
// goroutine.
func (r *Resolver) ReadKernelNames() { r.kernel.Ready(true) }

// AllowBPF lets the kernel be asked for the names that are needed, in place of a reading of them all.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) AllowBPF() { r.kernel.AllowBPF() }

// KernelSite returns the site of a kernel function, or of a marker that counts as one.
func (r *Resolver) KernelSite(name string) *Site { return r.kernel.Function(name) }

// AddKernelCode records generated kernel code, such as a BPF program.
func (r *Resolver) AddKernelCode(address, size uint64, name string) {
	r.kernel.Add(address, size, name)
}

// RemoveKernelCode records that such code was freed.
func (r *Resolver) RemoveKernelCode(address uint64) { r.kernel.Remove(address) }

// DoubtKernelCode says that records of such code have been missed, so that the kernel's names are read again.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) DoubtKernelCode() { r.kernel.MarkStale() }
