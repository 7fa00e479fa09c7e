package bpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// Config is what a counter's program does.
type Config struct {
	// Tracepoint says that the event is one. The kernel then runs the program for every task, so it must be told of the
	// event's target: the tasks that have inherited events, or the cgroup with this id.
	Tracepoint, PerTask bool
	Cgroup              uint64
	// Called says that the programs of a [Memory] call it.
	Called bool

	MostBytes    int // to copy of a stack whose top is known
	BlindBytes   int // of any other stack
	GrantedBytes int // however little budget is left
	LeastBytes   int // however full the ring is

	// Wake is called soon after the first sample of each process, and as WakeAfter asks. It must not block.
	Wake func()
}

// settings is that of sample.bpf.c.
type settings struct {
	Offsets                             offsets
	Cgroup                              uint64
	PIDNamespace                        uint32
	Scope                               scope
	MayDrop                             uint32
	MostBytes, BlindBytes, GrantedBytes uint32
	LeastBytes                          uint32
	IsARM64, KernelStackBytes           uint32
	_                                   uint32
}

type scope uint32

const (
	scopeAll scope = iota
	scopeCgroup
	scopeTasks
)

var errNoCgroups = errors.New("at a tracepoint, BPF needs Linux 5.15 or later to tell which cgroup a task is in")

// The layout of struct ring.
const ringSinkOffset, ringBytesOffset, ringReadOffset, ringCountdownOffset, ringCrowdedOffset, ringStride = 0, 4, 16, 24, 32, 64

// Program is the BPF program of one counter. It implements perf.Program.
type Program struct {
	kernel     *Kernel
	config     Config
	collection *ebpf.Collection
	program    *ebpf.Program
	rings      *ebpf.Memory
	notifier   *notifier
	bytes      int

	// Only the engine's goroutine uses these.
	assembler
	lastRead position

	mu        sync.Mutex // guards the rest
	running   bool
	connected map[int]connection // by CPU
}

type connection struct{ sink, ringBytes uint32 }

// Load returns a stopped program, or says why there can be none.
func (k *Kernel) Load(config Config) (*Program, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	spec, err := parse(sampleObject)
	if err == nil {
		err = k.prepare(spec)
	}
	if err == nil {
		err = configure(spec, config, k.offsets)
	}
	if err != nil {
		return nil, err
	}
	programType := ebpf.PerfEvent
	if config.Tracepoint {
		programType = ebpf.TracePoint
	} else if config.Called {
		programType = ebpf.Kprobe
	}
	p := &Program{kernel: k, config: config, connected: map[int]connection{}}
	if p.collection, p.program, err = k.maps.load(spec, programType); err != nil {
		return nil, err
	}
	p.bytes = bytesOf(maps.Values(p.collection.Maps))
	if p.rings, err = p.collection.Maps["rings"].Memory(); err == nil {
		p.notifier, err = newNotifier(p.collection.Maps["wake_ups"], config.Wake)
	}
	if err == nil {
		err = k.Walkers.serve(k.maps, programType)
	}
	if err != nil {
		p.notifier.close()
		p.collection.Close()
		return nil, explain(err)
	}
	return p, nil
}

func configure(spec *ebpf.CollectionSpec, config Config, found offsets) error {
	var namespace unix.Stat_t
	cpus, err := ebpf.PossibleCPU()
	if err := errors.Join(err, unix.Stat("/proc/self/ns/pid", &namespace)); err != nil {
		return explain(err)
	}
	spec.Maps["rings"].MaxEntries = uint32(cpus)
	spec.Maps["wake_ups"].MaxEntries = uint32(os.Getpagesize())
	s := settings{
		Offsets: found, Cgroup: config.Cgroup, PIDNamespace: uint32(namespace.Ino), IsARM64: uint32(host.isARM64),
		MostBytes: uint32(config.MostBytes), BlindBytes: uint32(config.BlindBytes), GrantedBytes: uint32(config.GrantedBytes),
		LeastBytes: uint32(config.LeastBytes),
	}
	if !hasHelper(asm.FnTaskPtRegs) {
		s.KernelStackBytes = host.kernelStackBytes
	}
	switch {
	case !config.Tracepoint:
		s.MayDrop = 1
	case config.PerTask:
		s.Scope = scopeTasks
	case config.Cgroup != 0:
		if !hasHelper(asm.FnGetCurrentAncestorCgroupId) {
			return errNoCgroups
		}
		s.Scope = scopeCgroup
	}
	return spec.Variables["settings"].Set(s)
}

// FD implements perf.Program.
func (p *Program) FD() int { return p.program.FD() }

// Bytes is the memory of its own maps.
func (p *Program) Bytes() int { return p.bytes }

// GrantedBytes implements perf.Program.
func (p *Program) GrantedBytes() int { return p.config.GrantedBytes }

// MostBytes implements perf.Program.
func (p *Program) MostBytes() int { return p.config.MostBytes }

// Connect implements perf.Program.
func (p *Program) Connect(cpu, sink, ringBytes int) error {
	k := p.kernel
	k.mu.Lock()
	defer k.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	c, again := p.connected[cpu]
	if !again {
		free := slices.Index(k.sinks, false)
		if free < 0 {
			return refusal.New(refusal.NoResources, "%d counters have BPF already; delete one, or give bpf=off", sinksPerCPU)
		}
		c.sink, k.sinks[free] = uint32(free), true
	}
	c.ringBytes = uint32(ringBytes)
	p.connected[cpu] = c
	if err := k.maps.sinks.Put(c.sink, uint32(sink)); err != nil {
		return fmt.Errorf("connecting BPF to CPU %d: %w", cpu, err)
	}
	store(p.rings, cpu*ringStride+ringSinkOffset, c.sink)
	p.publish(cpu)
	return nil
}

// SetRunning is needed because a tracepoint's program runs even while its events are disabled. It does not block.
func (p *Program) SetRunning(running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = running
	for cpu := range p.connected {
		p.publish(cpu)
	}
}

// WakeAfter has Config.Wake called once a CPU has taken so many more samples, or with 0 not at all. It does not block.
func (p *Program) WakeAfter(samples uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for cpu := range p.connected {
		store(p.rings, cpu*ringStride+ringCountdownOffset, samples)
	}
}

// Crowded returns how many copies have been cut to Config.LeastBytes. It does not block.
func (p *Program) Crowded() (total uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var word [8]byte
	for cpu := range p.connected {
		_, _ = p.rings.ReadAt(word[:], int64(cpu*ringStride+ringCrowdedOffset)) // it fails only out of bounds
		total += binary.LittleEndian.Uint64(word[:])
	}
	return total
}

func (p *Program) publish(cpu int) {
	var ringBytes uint32
	if p.running {
		ringBytes = p.connected[cpu].ringBytes
	}
	store(p.rings, cpu*ringStride+ringBytesOffset, ringBytes)
}

// Close unloads the program, whose events have been closed.
func (p *Program) Close() {
	k := p.kernel
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range p.connected {
		_ = k.maps.sinks.Delete(c.sink) // it fails only if Connect did
		k.sinks[c.sink] = false
	}
	p.notifier.close()
	p.collection.Close()
	k.Walkers.programs.Add(-1)
}

// store writes a number into the memory of a map, with no system call.
func store[T uint32 | uint64](memory *ebpf.Memory, offset int, value T) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(value))
	_, _ = memory.WriteAt(word[:unsafe.Sizeof(value)], int64(offset)) // it fails only out of bounds
}
