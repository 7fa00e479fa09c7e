package bpf

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// sinksPerCPU bounds the counters that have BPF at one time.
const sinksPerCPU = 128

// sharedMaps are those of capture.h, walker.h and sample.bpf.c that all programs use.
type sharedMaps struct {
	sinks, processes, walking, known *ebpf.Map
	hasLoopHelper                    bool
	walkersSpec, capturesSpec        *ebpf.MapSpec
	bytes                            *atomic.Int64 // of all

	mu    sync.Mutex // guards typed; its holder may block
	typed map[ebpf.ProgramType]typedMaps
}

// typedMaps are those of one type of program, since that can call only its own type, and can interrupt the others.
type typedMaps struct{ walkers, captures *ebpf.Map }

const knownSlots = 1 << 16

func newSharedMaps(spec *ebpf.CollectionSpec, bytes *atomic.Int64) (_ *sharedMaps, err error) {
	create := func(spec *ebpf.MapSpec) (created *ebpf.Map) {
		if err == nil {
			created, err = ebpf.NewMap(spec)
		}
		return created
	}
	m := &sharedMaps{
		processes: create(spec.Maps["processes"]), walking: create(spec.Maps["walking"]),
		known:         create(&ebpf.MapSpec{Name: "known", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: knownSlots, Flags: unix.BPF_F_MMAPABLE}),
		hasLoopHelper: hasHelper(asm.FnLoop), walkersSpec: spec.Maps["walkers"], capturesSpec: spec.Maps["captures"],
		bytes: bytes, typed: map[ebpf.ProgramType]typedMaps{},
	}
	if err == nil {
		m.sinks, err = newSinks()
	}
	if err != nil {
		m.close()
		return nil, err
	}
	m.count(m.sinks, m.processes, m.walking, m.known)
	return m, nil
}

func (m *sharedMaps) count(made ...*ebpf.Map) { m.bytes.Add(int64(bytesOf(slices.Values(made)))) }

// bytesOf returns the kernel's memory for some maps.
func bytesOf(maps iter.Seq[*ebpf.Map]) (total int) {
	for m := range maps {
		if info, err := m.Info(); err == nil { // its descriptor is open
			locked, _ := info.Memlock()
			total += int(locked)
		}
	}
	return total
}

// forType makes the maps for the first program of each type, as they take 30 KB for each CPU.
func (m *sharedMaps) forType(programType ebpf.ProgramType) (made typedMaps, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, ok := m.typed[programType]; ok {
		return known, nil
	}
	if made.walkers, err = ebpf.NewMap(m.walkersSpec); err != nil {
		return typedMaps{}, explain(err)
	}
	if made.captures, err = ebpf.NewMap(m.capturesSpec); err != nil {
		made.walkers.Close()
		return typedMaps{}, explain(err)
	}
	m.typed[programType] = made
	m.count(made.walkers, made.captures)
	return made, nil
}

// addWalker lets the programs of a walker's type call it.
func (m *sharedMaps) addWalker(index uint32, walker *ebpf.Program) error {
	typed, err := m.forType(walker.Type())
	if err != nil {
		return err
	}
	return typed.walkers.Put(index, walker)
}

// newSinks makes the system call itself, since ebpf.NewMap cuts such a map to one entry for each CPU.
func newSinks() (*ebpf.Map, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	attr := struct{ mapType, keySize, valueSize, entries uint32 }{unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, uint32(cpus * sinksPerCPU)}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_MAP_CREATE, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	if errno != 0 {
		return nil, fmt.Errorf("making a map of perf events: %w", errno)
	}
	return ebpf.NewMapFromFD(int(fd))
}

func (m *sharedMaps) close() {
	for _, shared := range []*ebpf.Map{m.sinks, m.processes, m.walking, m.known} {
		shared.Close()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, typed := range m.typed {
		typed.walkers.Close()
		typed.captures.Close()
	}
}

// load loads an object whose one program is to have the given type, and to use the shared maps.
func (m *sharedMaps) load(spec *ebpf.CollectionSpec, programType ebpf.ProgramType) (*ebpf.Collection, *ebpf.Program, error) {
	defer liftLockedMemoryLimit()()
	typed, err := m.forType(programType)
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]*ebpf.Map{
		"sinks": m.sinks, "processes": m.processes, "walking": m.walking, "known": m.known,
		"walkers": typed.walkers, "captures": typed.captures,
	}
	var name string
	for name = range spec.Programs {
		program := spec.Programs[name]
		if program.Type = programType; programType == ebpf.Kprobe {
			program.AttachType = ebpf.AttachTraceUprobeMulti // a tail call must keep this too
		}
		if !m.hasLoopHelper {
			program.Instructions = withoutLoopHelper(program.Instructions, programType)
		}
		for i := range program.Instructions {
			if shared := byName[program.Instructions[i].Reference()]; shared != nil {
				if err := program.Instructions[i].AssociateMap(shared); err != nil {
					return nil, nil, err
				}
			}
		}
	}
	for name := range byName {
		delete(spec.Maps, name)
	}
	collection, err := newCollection(spec)
	if err != nil {
		return nil, nil, explain(err)
	}
	return collection, collection.Programs[name], nil
}
