package perf

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Bits of perf_event_attr that x/sys does not name.
const (
	bitKsymbol = 1 << 29
	bitCgroup  = 1 << 32
)

// Source is an event on the CPUs that can count it. A hybrid CPU has one for each kind of core.
type Source struct {
	Type                     uint32
	Config, Config1, Config2 uint64
	CPUs                     []int
}

// Sampling says how often an event takes a sample, and of what. With no Hz and no Period it only counts.
type Sampling struct {
	Hz, Period       uint64
	Layout           Layout
	NoKernel, NoUser bool
	Switches         bool // also record each arrival on a CPU and departure from it
	Filter           string
	RingBytes        int
	Program          Program // may be nil
	Output           Output  // likewise
}

// Features is what this kernel offers and allows us.
type Features struct {
	WholeMachine, Kernel bool // privileges
	Cgroups              bool // samples can carry their cgroup: Linux 5.7
	LostCounts           bool // an event can be asked how many records it lost: Linux 6.0
	NoSwap               bool // relatives can be kept from swapping their inherited events: Linux 6.12
}

// Probe finds the features by opening idle events. It fails if no event can be opened at all.
func Probe(cpu int) (Features, error) {
	try := func(pid int, change func(*unix.PerfEventAttr)) error {
		attr := baseAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
		attr.Bits |= unix.PerfBitExcludeKernel
		change(&attr)
		fd, err := unix.PerfEventOpen(&attr, pid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err == nil {
			unix.Close(fd)
		}
		return err
	}
	self, asIs := os.Getpid(), func(*unix.PerfEventAttr) {}
	if err := try(self, asIs); err != nil {
		return Features{}, err
	}
	return Features{
		WholeMachine: try(-1, asIs) == nil,
		Kernel:       try(self, func(a *unix.PerfEventAttr) { a.Bits &^= unix.PerfBitExcludeKernel }) == nil,
		Cgroups:      try(self, func(a *unix.PerfEventAttr) { a.Sample_type |= unix.PERF_SAMPLE_CGROUP }) == nil,
		LostCounts:   try(self, func(a *unix.PerfEventAttr) { a.Read_format = unix.PERF_FORMAT_LOST }) == nil,
		NoSwap: try(self, func(a *unix.PerfEventAttr) {
			a.Bits |= unix.PerfBitInherit
			a.Sample_type |= unix.PERF_SAMPLE_READ
		}) == nil,
	}, nil
}

func baseAttr(eventType uint32, config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type:        eventType,
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Config:      config,
		Sample_type: baseFields,
		Bits:        unix.PerfBitDisabled | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
		Clockid:     unix.CLOCK_MONOTONIC,
	}
}

// readFormat is that of Counts.
func readFormat(features Features) uint64 {
	return unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING | flag(features.LostCounts, unix.PERF_FORMAT_LOST)
}

func (s Sampling) attr(source Source, features Features) unix.PerfEventAttr {
	attr := baseAttr(source.Type, source.Config)
	attr.Ext1, attr.Ext2 = source.Config1, source.Config2
	attr.Read_format = readFormat(features)
	attr.Bits |= flag(s.NoKernel, unix.PerfBitExcludeKernel|unix.PerfBitExcludeHv|unix.PerfBitExcludeCallchainKernel) |
		flag(s.NoUser, unix.PerfBitExcludeUser)
	if !s.takesSamples() {
		return attr
	}
	attr.Sample = max(s.Hz, s.Period)
	attr.Sample_type = s.Layout.sampleType()
	attr.Sample_regs_user, attr.Sample_regs_intr = s.Layout.userRegisters(), s.Layout.interruptedRegisters()
	attr.Sample_stack_user = s.Layout.StackBytes
	attr.Bits |= flag(s.Hz != 0, unix.PerfBitFreq) | flag(s.Switches, unix.PerfBitContextSwitch) |
		// Only software events honour this bit, and some hardware refuses it.
		flag(source.Type == unix.PERF_TYPE_SOFTWARE, unix.PerfBitExcludeIdle)
	return attr
}

// SampleBytes estimates what a sample takes of its ring.
func (s Sampling) SampleBytes() int {
	const typicalLiveStack = 8 << 10
	if s.Program == nil {
		return s.Layout.TypicalBytes()
	}
	return s.Layout.TypicalBytes() + min(s.Program.GrantedBytes(), typicalLiveStack)
}

// LargestBytes is the most that a ring must have room for.
func (s Sampling) LargestBytes() int {
	if s.Program == nil {
		return s.Layout.TypicalBytes()
	}
	return s.Layout.TypicalBytes() + s.Program.GrantedBytes()
}

func (s Sampling) takesSamples() bool { return s.Hz != 0 || s.Period != 0 }

// trackerAttr asks for the records that tell what code is where, and nothing else. It asks for no build ids: they
// would take the place of the inode, and two files can claim one.
func trackerAttr(target Target, features Features) unix.PerfEventAttr {
	attr := baseAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm |
		unix.PerfBitCommExec | unix.PerfBitTask |
		flag(features.Kernel, bitKsymbol) | flag(features.Cgroups, bitCgroup)
	// On a switch between relatives the kernel swaps all their events, and with them the progress towards the next
	// sample, which then ends with each short-lived child. An inherited event that would sample its count forbids that.
	attr.Sample_type |= flag(features.NoSwap && target.Threads != nil, unix.PERF_SAMPLE_READ)
	return attr
}
