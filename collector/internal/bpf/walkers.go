package bpf

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// Walkers tells the programs which processes have a walker, and loads each when it is first needed. It implements
// jit.Capturer. Until a counter has BPF, it only keeps the list.
type Walkers struct {
	programs atomic.Int32 // that are loaded
	attached atomic.Int32
	offCause atomic.Pointer[error]
	known    atomic.Pointer[ebpf.Memory]

	enabling sync.Mutex // guards these two
	enabled  bool
	walking  *ebpf.Memory

	mu        sync.Mutex  // guards the rest; its holder may block
	maps      *sharedMaps // nil until a counter has BPF, and after close
	types     []ebpf.ProgramType
	walkers   []*loadedWalker // by index in the tables of programs
	processes map[jit.PID]*attachment
}

type loadedWalker struct {
	*jit.Walker
	types int // how many of Walkers.types it has been loaded for
	err   error
}

// process is struct process of capture.h.
type process struct {
	Walker, Program uint32
	Salt            uint64
	Config          [240]byte
}

// attachment implements jit.Attachment.
type attachment struct {
	walkers *Walkers
	target  jit.Target
	process process // guarded by Walkers.mu; the salt changes only in Forget
	err     atomic.Pointer[error]
}

func newWalkers() *Walkers { return &Walkers{enabled: true, processes: map[jit.PID]*attachment{}} }

// InUse reports whether some counter runs the walker of some process.
func (w *Walkers) InUse() bool { return w.programs.Load() > 0 && w.attached.Load() > 0 }

// NoteOff records why a counter has no BPF, for when no other has.
func (w *Walkers) NoteOff(cause error) { w.offCause.Store(&cause) }

// Enable implements jit.Capturer.
func (w *Walkers) Enable(enabled bool) {
	w.enabling.Lock()
	defer w.enabling.Unlock()
	w.enabled = enabled
	w.publishEnabled()
}

func (w *Walkers) publishEnabled() {
	if w.walking != nil {
		store(w.walking, 0, map[bool]uint64{true: 1}[w.enabled])
	}
}

// serve is told of each program that has been loaded.
func (w *Walkers) serve(maps *sharedMaps, programType ebpf.ProgramType) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.maps == nil {
		known, knownErr := maps.known.Memory()
		walking, err := maps.walking.Memory()
		if err := errors.Join(knownErr, err); err != nil {
			return err
		}
		w.maps = maps
		w.known.Store(known)
		w.enabling.Lock()
		w.walking = walking
		w.publishEnabled()
		w.enabling.Unlock()
	}
	if !slices.Contains(w.types, programType) {
		w.types = append(w.types, programType)
		for _, a := range w.processes {
			w.install(a)
		}
	}
	w.programs.Add(1)
	return nil
}

func (w *Walkers) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.maps = nil
}

// Attach implements jit.Capturer.
func (w *Walkers) Attach(target jit.Target, walker *jit.Walker, config []byte) jit.Attachment {
	first := readTask(target.PID)
	if host.isARM64 != 0 && first.running {
		go first.preempt()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	index := slices.IndexFunc(w.walkers, func(l *loadedWalker) bool { return l.Walker == walker })
	if index < 0 {
		index, w.walkers = len(w.walkers), append(w.walkers, &loadedWalker{Walker: walker})
	}
	a := &attachment{walkers: w, target: target, process: process{Walker: uint32(index), Program: first.program, Salt: rand.Uint64()}}
	copy(a.process.Config[:], config)
	// The program before an exec may come here after the one that follows it.
	if other := w.processes[target.PID]; other == nil || other.target.Start <= target.Start {
		w.processes[target.PID] = a
		w.attached.Store(int32(len(w.processes)))
		w.install(a)
	}
	return a
}

// install gives a process to the kernel.
func (w *Walkers) install(a *attachment) {
	if w.maps == nil {
		return
	}
	err := w.load(a.process.Walker)
	if err == nil {
		err = w.maps.processes.Put(uint32(a.target.PID), &a.process)
	}
	if errors.Is(err, unix.E2BIG) {
		err = fmt.Errorf("the walkers of %d processes are in use already", w.maps.processes.MaxEntries())
	}
	a.err.Store(&err)
}

func (w *Walkers) load(index uint32) error {
	l := w.walkers[index]
	for ; l.types < len(w.types) && l.err == nil; l.types++ {
		spec, err := parse(l.Object)
		if err != nil {
			return err
		}
		collection, program, err := w.maps.load(spec, w.types[l.types])
		if l.err = err; err == nil {
			l.err = w.maps.addWalker(index, program)
			collection.Close() // the table holds it
		}
	}
	return l.err
}

func (a *attachment) Err() error {
	cause := a.err.Load()
	if a.walkers.programs.Load() == 0 {
		if cause = a.walkers.offCause.Load(); cause == nil {
			return errors.New("no counter has BPF")
		}
	}
	if cause == nil {
		return nil
	}
	return *cause
}

func (a *attachment) Remember(id uint64) {
	if known := a.walkers.known.Load(); known != nil {
		key := mix(mix(a.process.Salt, uint64(a.target.PID)), id)
		store(known, int(key%knownSlots)*8, key)
	}
}

// mix is that of walker.h.
func mix(hash, word uint64) uint64 {
	hash = (hash ^ word) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

func (a *attachment) Forget() {
	w := a.walkers
	w.mu.Lock()
	defer w.mu.Unlock()
	if a.process.Salt = rand.Uint64(); w.processes[a.target.PID] == a {
		w.install(a)
	}
}

func (a *attachment) Close() {
	w := a.walkers
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.processes[a.target.PID] != a {
		return
	}
	delete(w.processes, a.target.PID)
	w.attached.Store(int32(len(w.processes)))
	if w.maps != nil {
		_ = w.maps.processes.Delete(uint32(a.target.PID)) // it is not there if install failed
	}
}
