package bpf

import (
	"fmt"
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
	// Each type of program has its own of these, since it can call only its own type, and can interrupt the other.
	walkers, captures map[ebpf.ProgramType]*ebpf.Map

	hasLoopHelper bool
}

const knownSlots = 1 << 16

func newSharedMaps(spec *ebpf.CollectionSpec) (_ *sharedMaps, err error) {
	create := func(spec *ebpf.MapSpec) (created *ebpf.Map) {
		if err == nil {
			created, err = ebpf.NewMap(spec)
		}
		return created
	}
	forEachType := func(spec *ebpf.MapSpec) map[ebpf.ProgramType]*ebpf.Map {
		return map[ebpf.ProgramType]*ebpf.Map{ebpf.PerfEvent: create(spec), ebpf.TracePoint: create(spec), ebpf.Kprobe: create(spec)}
	}
	m := &sharedMaps{
		processes: create(spec.Maps["processes"]), walking: create(spec.Maps["walking"]),
		known:   create(&ebpf.MapSpec{Name: "known", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: knownSlots, Flags: unix.BPF_F_MMAPABLE}),
		walkers: forEachType(spec.Maps["walkers"]), captures: forEachType(spec.Maps["captures"]),
		hasLoopHelper: hasHelper(asm.FnLoop),
	}
	if err == nil {
		m.sinks, err = newSinks()
	}
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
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
	for programType := range m.walkers {
		m.walkers[programType].Close()
		m.captures[programType].Close()
	}
}

// load loads an object whose one program is to have the given type, and to use the shared maps.
func (m *sharedMaps) load(spec *ebpf.CollectionSpec, programType ebpf.ProgramType) (*ebpf.Collection, *ebpf.Program, error) {
	defer liftLockedMemoryLimit()()
	byName := map[string]*ebpf.Map{
		"sinks": m.sinks, "processes": m.processes, "walking": m.walking, "known": m.known,
		"walkers": m.walkers[programType], "captures": m.captures[programType],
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
	collection, err := ebpf.NewCollection(spec)
	if err != nil {
		return nil, nil, explain(err)
	}
	return collection, collection.Programs[name], nil
}
