package perf

import (
	"math/bits"
	"runtime"

	"golang.org/x/sys/unix"
)

// Layout says what an event's samples hold beyond the address, thread, time and CPU.
type Layout struct {
	// Period must be off for a fixed period other than 1: with it, a software event samples every occurrence.
	Period     bool
	Callchain  bool
	Raw        bool   // what a BPF program has written
	Registers  uint64 // mask of user registers
	StackBytes uint32
	Cgroup     bool
}

func (l Layout) sampleType() uint64 {
	return baseFields |
		flag(l.Period, unix.PERF_SAMPLE_PERIOD) |
		flag(l.Callchain, unix.PERF_SAMPLE_CALLCHAIN) |
		flag(l.Raw, unix.PERF_SAMPLE_RAW) |
		flag(l.Registers != 0, unix.PERF_SAMPLE_REGS_USER) |
		flag(l.StackBytes != 0, unix.PERF_SAMPLE_STACK_USER) |
		flag(l.Cgroup, unix.PERF_SAMPLE_CGROUP)
}

// TypicalBytes estimates the size of one sample, for sizing rings.
func (l Layout) TypicalBytes() int {
	return 64 + int(flag(l.Callchain, 256)) + 8*bits.OnesCount64(l.Registers) + int(l.StackBytes)
}

func flag(on bool, bit uint64) uint64 {
	if on {
		return bit
	}
	return 0
}

// Sample is PERF_RECORD_SAMPLE. Its slices point into the ring.
type Sample struct {
	Time     Time
	IP       uint64
	InKernel bool
	InGuest  bool // a virtual machine was running, whose addresses mean nothing here: IP is 0
	PID, TID int32
	CPU      int32
	Period   uint64 // 0 unless the layout has it
	Cgroup   uint64

	KernelChain []uint64 // innermost first
	UserChain   []uint64 // as the kernel found it by frame pointers
	Registers   []uint64 // in the order of the mask's bits; only the first nine of 32-bit x86; empty for kernel threads
	Raw         []byte
	Stack       []byte // from the user stack pointer up
}

// Sample decodes a PERF_RECORD_SAMPLE into s.
func (r Record) Sample(l Layout, s *Sample) bool {
	f := fields{rest: r[headerBytes:]}
	mode := r.misc() & unix.PERF_RECORD_MISC_CPUMODE_MASK
	*s = Sample{IP: f.u64(), PID: f.i32(), TID: f.i32(), Time: FromKernelClock(f.u64()), CPU: f.i32()}
	s.InKernel = mode != unix.PERF_RECORD_MISC_USER
	if mode == unix.PERF_RECORD_MISC_GUEST_KERNEL || mode == unix.PERF_RECORD_MISC_GUEST_USER {
		s.IP, s.InGuest = 0, true
	}
	f.i32()
	if l.Period {
		s.Period = f.u64()
	}
	if l.Callchain {
		s.KernelChain, s.UserChain = splitChain(f.words(f.u64()))
	}
	if l.Raw {
		s.Raw = f.bytes(uint64(uint32(f.i32())))
	}
	if l.Registers != 0 {
		if abi := f.u64(); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
			const i386Registers = 9 // AX to IP
			switch registers := f.words(uint64(bits.OnesCount64(l.Registers))); {
			case abi == unix.PERF_SAMPLE_REGS_ABI_64:
				s.Registers = registers
			case runtime.GOARCH == "amd64" && len(registers) >= i386Registers:
				s.Registers = registers[:i386Registers]
			}
		}
	}
	if l.StackBytes != 0 {
		if size := f.u64(); size != 0 {
			stack := f.bytes(size)
			s.Stack = stack[:min(f.u64(), uint64(len(stack)))]
		}
	}
	if l.Cgroup {
		s.Cgroup = f.u64()
	}
	return !f.short
}

// splitChain separates a callchain at its context markers, and drops the parts of guests and hypervisors.
func splitChain(chain []uint64) (kernel, user []uint64) {
	isMarker := func(word uint64) bool { return int64(word) < 0 && int64(word) >= unix.PERF_CONTEXT_MAX }
	for len(chain) > 0 {
		marker, end := int64(chain[0]), 1
		if marker == unix.PERF_CONTEXT_USER {
			return kernel, chain[1:] // always last, and its words are whatever the program left on its stack
		}
		for end < len(chain) && !isMarker(chain[end]) {
			end++
		}
		if marker == unix.PERF_CONTEXT_KERNEL {
			kernel = chain[1:end]
		}
		chain = chain[end:]
	}
	return kernel, nil
}
