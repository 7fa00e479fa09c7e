package memory

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/memory/allocator"
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve"
)

const (
	// The pauses between steps of the governor: while there are windows or a JVM is starting, and otherwise.
	shortPause, longPause = 15 * time.Millisecond, 100 * time.Millisecond
	// unmappedFor is how long a file keeps its probes once it is not mapped. After an exec it often is again.
	unmappedFor = time.Second
	// jvmTries bounds the attempts to read a JVM that seems to be starting.
	jvmTries = 200
)

// process is the probes in one process. Only its own goroutine uses the fields after the channels.
type process struct {
	target  *target
	pid     int32
	account *bpf.Account
	changed chan struct{}     // its mappings may have
	asked   chan chan<- error // the same, from one who waits for the probes
	quit    chan struct{}     // the target has no more use for it
	done    chan struct{}     // closed once it has no probes

	files      map[fileID]*file
	governor   governor
	meter      *meter
	watching   bool      // its calls have their probes
	probed     bool      // it has had an allocator with probes
	unmappedAt time.Time // when its first thread was found to have no mappings; zero while it has some
	exited     bool
	awaitsJVM  bool
	jvmTries   int
	measuredAt time.Time // its own heap
	failure    error     // the first
	closing    sync.WaitGroup
}

type fileID struct{ device, inode uint64 }

// run returns once the process has exited, cannot be followed, or is no longer the target's.
func (p *process) run() {
	defer p.removeProbes()
	if err := sampler.CheckDescriptors(); err != nil {
		p.fail(err)
		return
	}
	p.meter, p.watching = newMeter(p.pid, p.account), true
	timer := time.NewTimer(longPause)
	for alive := p.refresh(); alive; {
		select {
		case <-p.quit:
			return
		case <-p.changed:
			alive = p.refresh()
		case answer := <-p.asked:
			alive = p.refresh()
			p.measureOwnHeap() // growth counts from the start
			answer <- p.failure
		case <-timer.C:
			alive = p.govern() && (p.unmappedAt.IsZero() || p.refresh())
		}
		pause := longPause
		if p.governor.rationed || p.awaitsJVM {
			pause = shortPause
		}
		timer.Reset(pause - time.Since(p.meter.readAt))
	}
}

// refresh reads the process's mappings, and gives the new files their probes. It returns false if that is over.
func (p *process) refresh() bool {
	mapped, err := resolve.ReadMappings(resolve.PID(p.pid))
	if errors.Is(err, os.ErrPermission) {
		p.fail(errors.New("its mappings may not be read; run proffs as root, or with CAP_SYS_PTRACE"))
		return true
	}
	now := time.Now()
	switch {
	case len(mapped) > 0:
		p.unmappedAt = time.Time{}
	case procs.IsFree(p.pid):
		p.exited = true
		return false
	case p.unmappedAt.IsZero(): // in an exit, the others soon follow
		p.unmappedAt = now
	case now.Sub(p.unmappedAt) > unmappedFor && slices.ContainsFunc(procs.Threads(p.pid), hasMappings):
		p.fail(errors.New("its first thread has ended before the others, and the kernel ties probes to that"))
		return false
	}
	for _, m := range mapped {
		id := fileID{m.Device, m.Inode}
		if m.Inode != 0 && p.files[id] == nil {
			if f, err := p.target.plans.open(p.pid, m); err == nil {
				p.files[id] = f
			} else {
				p.fail(fmt.Errorf("%q cannot be read: %w", m.Path, err))
			}
		}
		if f := p.files[id]; f != nil {
			if f.mappedAt = now; f.plan.GoProblem != nil {
				p.fail(fmt.Errorf("the Go heap of %q cannot be probed: %w", m.Path, f.plan.GoProblem))
			}
		}
	}
	for id, f := range p.files {
		if f.mappedAt != now && (f.handle == nil || f.plan.HotSpot || now.Sub(f.mappedAt) > unmappedFor) {
			p.discard(f)
			delete(p.files, id)
		}
	}
	p.attach()
	return true
}

func hasMappings(thread int32) bool {
	mapped, _ := resolve.ReadMappings(resolve.PID(thread))
	return len(mapped) > 0
}

// attach puts in the probes that are missing. Those of frees come first, so that no block's free is missed, and returns
// come before their calls.
func (p *process) attach() {
	p.awaitsJVM = false
	countsObjects := p.countsObjects()
	for _, f := range p.files {
		// A JVM's compilers call malloc so often that probes there would cost ten times as much, and hide its objects.
		if f.handle == nil || countsObjects && !f.plan.HotSpot {
			p.closeLater(&f.calls)
			continue
		}
		if !f.ready && f.plan.HotSpot && !p.readJVM(f) {
			p.awaitsJVM = p.jvmTries < jvmTries
			continue
		}
		var err error
		if !f.ready {
			f.ready, err = true, errors.Join(checkReturnProbes(p.pid), f.frees.add(p.account, f.handle, f.plan.Frees, false))
			if f.plan.Partial {
				p.fail(errors.New("some of the ways out of its operator new could not be found"))
			}
		}
		if err == nil && len(f.calls) == 0 && p.watching {
			if err = f.calls.add(p.account, f.handle, f.plan.Returns, true); err == nil {
				err = f.calls.add(p.account, f.handle, f.plan.Calls, false)
			}
		}
		if err != nil {
			// Its frees stay, since a block may have been born, and without a return probe nothing is.
			p.fail(fmt.Errorf("%q cannot be probed: %w", f.handle.Name(), err))
			p.closeLater(&f.calls)
			f.plan = &allocator.Plan{}
		} else if f.plan.Allocates && !p.probed {
			p.probed = true
			p.target.count(sampler.Stats{Probed: 1})
		}
	}
	if p.target.running.Load() {
		p.account.SetScale(p.governor.scale)
	}
}

// countsObjects reports whether the process is a JVM, and the counter alloc.
func (p *process) countsObjects() bool {
	for _, f := range p.files {
		if f.plan.HotSpot {
			return p.jvmTries < jvmTries
		}
	}
	return false
}

func (p *process) readJVM(f *file) bool {
	if p.jvmTries == jvmTries {
		return false
	}
	layout, err := jit.ReadHotSpotLayout(jit.PID(p.pid), f.text)
	if err == nil {
		p.account.SetHotSpot(layout)
	} else if p.jvmTries++; p.jvmTries == jvmTries {
		p.fail(fmt.Errorf("its JVM cannot be read: %w", err))
	}
	return err == nil
}

// fail passes over what a process has unmapped, or could not do because it has exited.
func (p *process) fail(err error) {
	if p.failure == nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) {
		p.failure = err
		p.target.unprobed(p.pid, err)
	}
}

// govern takes a step of the governor, and opens or closes a window. It returns false if the process is gone.
func (p *process) govern() bool {
	alive := p.step()
	if alive && p.governor.isDue() {
		p.closing.Wait() // or each call would have two probes
		p.watching = true
		p.attach()
		alive = p.step() // no samples were taken while they went in
		p.governor.open()
	} else if p.watching && p.governor.scale == 0 {
		p.watching = false
		p.account.SetScale(0)
		for _, f := range p.files {
			p.closeLater(&f.calls)
		}
		if p.governor.swamped {
			p.target.count(sampler.Stats{Swamped: 1})
		}
	}
	if alive {
		p.attach()
	}
	return alive
}

// step gives the governor and the counter the latest usage.
func (p *process) step() (alive bool) {
	used, err := p.meter.read()
	if p.exited = err != nil; p.exited || !p.target.running.Load() {
		return !p.exited
	}
	if p.measureOwnHeap(); p.account.MisreadGo() {
		p.fail(errors.New("its Go runtime has a layout that this release of proffs does not know"))
	}
	g, stats := &p.governor, sampler.Stats{Enabled: uint64(used.wall), InProbes: uint64(min(used.probes, used.busy()))}
	if used.cpu > 0 { // an idle process has no busy thread to dilute the others'
		stats.Busy = uint64(used.busy())
	}
	if g.scale != 0 {
		stats.Running = stats.Enabled
	}
	if p.countsObjects() {
		stats.InJVMs = stats.Enabled
	}
	if p.target.count(stats); !g.step(used) {
		p.target.giveUp(fmt.Sprintf("following every free takes %.0f%% of the time of process %d, too much for max-overhead=%.0f; "+
			"raise that, or use alloc", 100*min(g.off.overhead(), 1), p.pid, 100*g.limit))
	}
	return true
}

func (p *process) closeLater(l *links) {
	if closed := *l; len(closed) > 0 {
		*l = nil
		p.closing.Go(closed.close)
	}
}

func (p *process) discard(f *file) {
	p.closeLater(&f.calls)
	p.closeLater(&f.frees)
	if f.handle != nil {
		f.handle.Close()
	}
}

func (p *process) removeProbes() {
	p.account.SetScale(0)
	for _, f := range p.files {
		p.discard(f)
	}
	p.closing.Wait()
}
