package memory

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/memory/allocator"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	// reviewPause is how long it may take to notice what has no record: a move between cgroups, or what was lost.
	reviewPause = 2 * time.Second
	// listPause bounds how often a cgroup is listed on a machine that starts processes all the time.
	listPause = 20 * time.Millisecond
)

// target keeps a goroutine for each process that a counter covers. It is safe for concurrent use.
type target struct {
	def      sampler.Definition
	programs *bpf.Memory
	host     sampler.Host
	sink     *ingest.Sink
	log      *slog.Logger
	tracker  sampler.Tracker
	plans    plans
	running  atomic.Bool
	stranger chan struct{} // a process has changed that may have joined the cgroup
	quit     chan struct{}
	working  sync.WaitGroup

	mu        sync.Mutex // guards the rest; it is taken under the engine's lock
	processes map[int32]*process
	totals    sampler.Stats
	closed    bool
	crowded   bool // a process has found no account
}

func newTarget(def sampler.Definition, programs *bpf.Memory, driver *rings.Driver, sink *ingest.Sink) *target {
	return &target{
		def: def, programs: programs, host: driver.Host, sink: sink, log: driver.Log,
		plans:    plans{isHeap: def.Event.Kind.Traits().Gauge, byFile: map[content]func() *allocator.Plan{}},
		stranger: make(chan struct{}, 1), quit: make(chan struct{}), processes: map[int32]*process{},
	}
}

// open puts probes into the present members, and refuses if none of them has an allocator.
func (t *target) open(tracker sampler.Tracker) error {
	t.tracker = tracker
	t.working.Go(t.review)
	members := tracker.Members()
	switch err := t.probeNow(members...); {
	case len(members) == 0 || t.stats().Probed > 0:
		return nil
	case err != nil:
		return refusal.New(cmp.Or(refusal.CauseOf(err), refusal.Failed), "%w", err)
	case len(members) == 1 && int(members[0]) == os.Getpid():
		return refusal.New(refusal.Invalid, "process %d is proffs, which puts no probes into itself; use a second proffs", members[0])
	case len(members) == 1:
		return refusal.New(refusal.NotFound, "%s", noAllocator(fmt.Sprint("process ", members[0])))
	}
	return refusal.New(refusal.NotFound, "%s", noAllocator(fmt.Sprintf("any of the %d processes", len(members))))
}

// start returns once the members are being sampled. A failure is counted and logged.
func (t *target) start() {
	t.running.Store(true)
	_ = t.probeNow(append(t.tracker.Members(), t.pids()...)...)
}

// probeNow returns once the processes have their probes, with the failure of one that has not.
func (t *target) probeNow(pids ...int32) (failure error) {
	for _, pid := range pids {
		t.follow(pid) // so that all work side by side
	}
	for _, pid := range pids {
		p, answer := t.follow(pid), make(chan error, 1)
		if p == nil {
			continue
		}
		select {
		case p.asked <- answer:
		case <-p.done:
		}
		select {
		case err := <-answer:
			if err != nil {
				failure = fmt.Errorf("process %d: %w", pid, err)
			}
		case <-p.done:
		}
	}
	return failure
}

// changed is told of a tracked process. It does not block.
func (t *target) changed(pid int32) {
	p := t.find(pid)
	switch {
	case p != nil:
		signal(p.changed)
	case t.tracker.TracksAll():
		signal(t.stranger)
	default:
		t.follow(pid)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *target) find(pid int32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.processes[pid]
}

func (t *target) pids() []int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.processes))
}

// follow returns a process, which it starts to follow if it is new, or nil if it cannot. It does not block.
func (t *target) follow(pid int32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.processes[pid]; p != nil || t.closed || int(pid) == os.Getpid() {
		return p
	}
	account := t.programs.NewAccount(pid)
	if account == nil {
		if !t.crowded {
			t.crowded = true
			t.working.Go(func() {
				t.unprobed(pid, errors.New("as many processes have probes as can, and later ones may be left out too"))
			})
		}
		return nil
	}
	p := &process{
		target: t, pid: pid, account: account, governor: newGovernor(t.def.Effective().MaxOverhead), files: map[fileID]*file{},
		changed: make(chan struct{}, 1), asked: make(chan chan<- error), quit: make(chan struct{}, 1), done: make(chan struct{}),
	}
	t.processes[pid] = p
	t.working.Go(func() {
		defer t.forget(p)
		defer guard.Recover(t.log)
		p.run()
	})
	return p
}

// forget is called once a process has no more probes.
func (t *target) forget(p *process) {
	defer close(p.done)
	if t.running.Load() && !p.exited { // its frees will go unseen
		t.host.DoAfterDrain(func() {
			if gone := t.sink.Pipeline.Processes.Find(p.pid); gone != nil && t.running.Load() {
				t.sink.FreedAll(gone)
			}
		})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.processes, p.pid)
	p.account.Close()
}

// review looks for new members and for new files, and drops the blocks of programs that have ended.
func (t *target) review() {
	defer guard.Recover(t.log)
	ticker := time.NewTicker(reviewPause)
	defer ticker.Stop()
	for {
		select {
		case <-t.quit:
			return
		case <-t.stranger:
			t.matchMembers()
			time.Sleep(listPause)
		case <-ticker.C:
			for _, pid := range t.pids() {
				t.changed(pid)
			}
			t.matchMembers()
			if err := t.programs.Purge(t.accountOf); err != nil {
				t.log.Warn("the blocks of ended processes could not be dropped", "error", err)
			}
		}
	}
}

func (t *target) matchMembers() {
	members := slices.Sorted(slices.Values(t.tracker.Members()))
	var untracked []int32 // one that has moved in has had no record of its mappings
	t.host.Do(func() {
		table := t.sink.Pipeline.Processes
		untracked = slices.DeleteFunc(slices.Clone(members), func(pid int32) bool {
			return t.find(pid) != nil || table.Find(pid) != nil && table.Tracked(table.Find(pid))
		})
	})
	t.host.Scan(untracked)
	for _, pid := range members {
		t.follow(pid)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for pid, p := range t.processes {
		if t.tracker.TracksAll() && !procs.Has(members, pid) { // only a cgroup can be left
			signal(p.quit)
		}
	}
}

func (t *target) accountOf(pid int32) *bpf.Account {
	if p := t.find(pid); p != nil {
		return p.account
	}
	return nil
}

func (t *target) count(more sampler.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.totals = t.totals.Plus(more)
}

func (t *target) stats() sampler.Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.totals
}

func (t *target) unprobed(pid int32, cause error) {
	const mostLogged = 20
	if t.count(sampler.Stats{Unprobed: 1}); t.stats().Unprobed <= mostLogged {
		t.log.Warn("a process lacks probes", "event", t.def.Event.Name, "pid", pid, "error", cause)
	}
}

func (t *target) giveUp(reason string) {
	t.host.Do(func() {
		if t.running.Load() {
			t.sink.GiveUp(reason)
		}
	})
}

// close returns once no process has a probe.
func (t *target) close() {
	t.running.Store(false)
	t.mu.Lock()
	t.closed = true
	for _, p := range t.processes {
		signal(p.quit)
	}
	t.mu.Unlock()
	close(t.quit)
	t.working.Wait()
}
