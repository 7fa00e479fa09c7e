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

// linkRegister is the mask of arm64's LR, or 0. A chain of frame pointers needs it, for the caller of a leaf.
var linkRegister = map[string]uint64{"arm64": 1 << 30}[runtime.GOARCH]

// userRegisters and interruptedRegisters are the masks that the kernel is asked for.
func (l Layout) userRegisters() uint64        { return l.Registers | l.interruptedRegisters() }
func (l Layout) interruptedRegisters() uint64 { return flag(l.Callchain, linkRegister) }

func (l Layout) sampleType() uint64 {
	return baseFields |
		flag(l.Period, unix.PERF_SAMPLE_PERIOD) |
		flag(l.Callchain, unix.PERF_SAMPLE_CALLCHAIN) |
		flag(l.Raw, unix.PERF_SAMPLE_RAW) |
		flag(l.userRegisters() != 0, unix.PERF_SAMPLE_REGS_USER) |
		flag(l.interruptedRegisters() != 0, unix.PERF_SAMPLE_REGS_INTR) |
		flag(l.StackBytes != 0, unix.PERF_SAMPLE_STACK_USER) |
		flag(l.Cgroup, unix.PERF_SAMPLE_CGROUP)
}

// TypicalBytes estimates the size of one sample, for sizing rings.
func (l Layout) TypicalBytes() int {
	return 64 + int(flag(l.Callchain, 256)) + 8*bits.OnesCount64(l.userRegisters()) + int(flag(l.interruptedRegisters() != 0, 16)) + int(l.StackBytes)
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
	Registers   []uint64 // in the order of the mask's bits; the first nine of 32-bit x86; none for 32-bit Arm or a kernel thread
	Raw         []byte
	Stack       []byte // from the user stack pointer up

	KernelLink, UserLink uint64 // arm64's link register where each chain starts; the second only if there are no Registers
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
	if l.userRegisters() != 0 {
		if abi := f.u64(); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
			const i386Registers = 9 // AX to IP
			switch registers := f.words(uint64(bits.OnesCount64(l.userRegisters()))); {
			case abi == unix.PERF_SAMPLE_REGS_ABI_64 && l.Registers == 0 && len(registers) > 0:
				s.UserLink = registers[0]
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
	if l.interruptedRegisters() != 0 && f.u64() != unix.PERF_SAMPLE_REGS_ABI_NONE {
		if link := f.u64(); s.InKernel && !s.InGuest {
			s.KernelLink = link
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
