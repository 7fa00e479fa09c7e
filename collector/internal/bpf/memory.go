package bpf

//go:generate ../../../jit/internal/capture/compile.sh c/memory.bpf.c

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/probesite"
)

//go:embed c/memory.bpf.o
var memoryObject []byte

// Role is what a probe is on. memory.bpf.c says which operands each has.
type Role uint8

// The roles.
const (
	RoleAllocate Role = iota
	RoleNew
	RoleExit
	RoleFree
	RoleMap
	RoleUnmap
	RoleRemap
	RoleObject
	RoleSpanTaken
	RoleSpanReleased
	RoleSpanSwept
)

// Absent stands for an operand that a function does not have.
const Absent probesite.Register = 0xff

// Probe is a place in a file for one of the programs of a [Memory].
type Probe struct {
	Offset   uint64
	Role     Role
	Stepped  bool
	Operands [4]probesite.Register
}

func (p Probe) cookie(account uint16) uint64 {
	cookie := uint64(p.Role) | uint64(account)<<48
	if p.Stepped {
		cookie |= 1 << 8
	}
	for i, register := range p.Operands {
		cookie |= uint64(register) << (16 + 8*i)
	}
	return cookie
}

// memorySettings is the settings of memory.h.
type memorySettings struct{ Period, IsHeap, IsARM64, TaskExecID, VMAFile uint32 }

// shared is struct shared of memory.h.
type shared struct {
	hitTime, stepTime, returnTime  atomic.Int64
	unsampled, lostUnmapAt, lastID atomic.Uint64
}

// Memory is the programs of one counter of alloc or heap. It is safe for concurrent use, apart from Releases.
type Memory struct {
	Releases

	collection *ebpf.Collection
	mapped     [][]byte
	shared     *shared
	bytes      atomic.Int64

	mu       sync.Mutex // guards the rest
	accounts []*Account // the unused ones
}

// ErrOldKernel means that the kernel cannot put probes into one process with all its threads.
var ErrOldKernel = errors.New("that needs Linux 6.10 or later, or 6.6.35 or a later 6.6, built with CONFIG_UPROBE_EVENTS")

// LoadMemory loads the programs that sample an allocation every period bytes. With heap, they follow those to their frees.
func (k *Kernel) LoadMemory(period uint32, heap bool) (*Memory, error) {
	if err := features.HaveBPFLinkUprobeMulti(); errors.Is(err, ebpf.ErrNotSupported) {
		return nil, ErrOldKernel
	} else if err != nil {
		return nil, explain(err)
	}
	found, err := k.preparedOffsets()
	if err != nil {
		return nil, err
	}
	spec, err := parse(memoryObject)
	if err != nil {
		return nil, err
	}
	settings := memorySettings{Period: period, IsARM64: uint32(host.isARM64), TaskExecID: found.TaskExecID, VMAFile: found.VMAFile}
	if heap {
		settings.IsHeap = 1
	} else {
		spec.Maps["blocks"].MaxEntries, spec.Maps["releases"].MaxEntries = 1, uint32(os.Getpagesize())
		spec.Maps["go_spans"].MaxEntries = 1
	}
	if err := spec.Variables["settings"].Set(settings); err != nil {
		return nil, err
	}
	m := &Memory{}
	if m.collection, err = newCollection(spec); err != nil {
		return nil, explain(err)
	}
	m.measure()
	if err = m.mapAll(); err == nil && !m.coversThreads() {
		err = ErrOldKernel
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (k *Kernel) preparedOffsets() (offsets, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	spec, err := parse(sampleObject)
	if err == nil {
		err = k.prepare(spec)
	}
	return k.offsets, err
}

func (m *Memory) mapAll() (err error) {
	mmap := func(name string, offset, length, access int) (memory []byte) {
		if err == nil {
			memory, err = unix.Mmap(m.collection.Maps[name].FD(), int64(offset), length, access, unix.MAP_SHARED)
			m.mapped = append(m.mapped, memory)
		}
		return memory
	}
	const writable = unix.PROT_READ | unix.PROT_WRITE
	page, ringBytes := os.Getpagesize(), int(m.collection.Maps["releases"].MaxEntries())
	accountCount := int(m.collection.Maps["accounts"].MaxEntries())
	variables, accounts := mmap(".bss", 0, page, writable), mmap("accounts", 0, accountCount*int(unsafe.Sizeof(account{})), writable)
	consumer, producer := mmap("releases", 0, page, writable), mmap("releases", page, page+ringBytes, unix.PROT_READ)
	if err != nil {
		return explain(err)
	}
	m.shared = (*shared)(unsafe.Pointer(&variables[0]))
	m.Releases = Releases{consumer: wordAt(consumer), producer: wordAt(producer), data: producer[page:]}
	all := unsafe.Slice((*account)(unsafe.Pointer(&accounts[0])), accountCount)
	for i := range all {
		m.accounts = append(m.accounts, &Account{memory: m, index: uint16(i), account: &all[i]})
	}
	return nil
}

func wordAt(memory []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&memory[0])) }

// coversThreads is false of the first kernels with uprobe_multi, which ran a program only for the thread whose id was
// given. The same fix made a negative id invalid, where it had been one that was not found.
func (m *Memory) coversThreads() bool {
	_, err := m.link("/proc/self/exe", (*link.Executable).UprobeMulti, "proffs_call", &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return !errors.Is(err, os.ErrNotExist)
}

type linker func(*link.Executable, []string, *ebpf.Program, *link.UprobeMultiOptions) (link.Link, error)

func (m *Memory) link(path string, create linker, program string, options *link.UprobeMultiOptions) (io.Closer, error) {
	executable, err := link.OpenExecutable(path)
	if err != nil {
		return nil, err
	}
	return create(executable, nil, m.collection.Programs[program], options)
}

// Connect has the programs call one that copies stacks, unless that is nil. It returns what takes the counter's events.
func (m *Memory) Connect(capturer *Program) (perf.Output, error) {
	if capturer != nil {
		if err := m.collection.Maps["capturer"].Put(uint32(0), capturer.program); err != nil {
			return nil, fmt.Errorf("connecting the BPF programs: %w", err)
		}
	}
	return func(cpu, event int) error { return m.collection.Maps["outputs"].Put(uint32(cpu), uint32(event)) }, nil
}

// Bytes is the memory of its maps, some of which grow, as of the last Purge.
func (m *Memory) Bytes() int { return int(m.bytes.Load()) }

func (m *Memory) measure() { m.bytes.Store(int64(bytesOf(maps.Values(m.collection.Maps)))) }

// Costs is the time that one hit takes.
type Costs struct{ Emulated, Stepped, Return time.Duration }

// SetCosts says what an account is charged for each hit.
func (m *Memory) SetCosts(c Costs) {
	m.shared.hitTime.Store(int64(c.Emulated))
	m.shared.stepTime.Store(int64(c.Stepped))
	m.shared.returnTime.Store(int64(c.Return))
}

// Unsampled counts the blocks that were chosen, and left out because too many were alive or their frees unread.
func (m *Memory) Unsampled() uint64 { return m.shared.unsampled.Load() }

// LostUnmap returns the time of the latest munmap that could not be recorded, or 0.
func (m *Memory) LostUnmap() perf.Time {
	if at := m.shared.lostUnmapAt.Load(); at != 0 {
		return perf.FromKernelClock(at)
	}
	return 0
}

// block is struct block of memory.h.
type block struct {
	PID     int32
	ExecID  uint32
	Address uint64
}

// Purge removes the blocks of programs that have ended. present returns the account of a probed process, or nil.
func (m *Memory) Purge(present func(pid int32) *Account) error {
	defer m.measure()
	return errors.Join(purge[uint64](m.collection.Maps["blocks"], present), purge[[16]uint16](m.collection.Maps["go_spans"], present))
}

func purge[Value uint64 | [16]uint16](blocks *ebpf.Map, present func(pid int32) *Account) error {
	const batch = 1024
	keys, values := make([]block, batch), make([]Value, batch)
	var cursor ebpf.MapBatchCursor
	for {
		n, err := blocks.BatchLookup(&cursor, keys, values, nil)
		for _, key := range keys[:n] {
			if a := present(key.PID); a == nil || a.execID.Load() != key.ExecID {
				_ = blocks.Delete(key) // it fails only for one that is gone
			}
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Close unloads the programs, whose probes have been closed.
func (m *Memory) Close() {
	for _, memory := range m.mapped {
		_ = unix.Munmap(memory) // it fails only for one that was not mapped
	}
	m.collection.Close()
}
