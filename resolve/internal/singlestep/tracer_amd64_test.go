package singlestep

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tracee is a child of the test under ptrace. Only the goroutine that started it may use it.
type tracee struct {
	*testing.T
	pid      int
	word     uint64
	regions  []region
	emulated bool // the process is qemu, which maps the program's code as data
}

// registers are those of a stopped thread.
type registers struct {
	pc, sp, fp uint64
	sampled    []uint64 // as perf gives them
	systemCall uint64   // x86's orig_rax
}

// A region is a mapping of any kind.
type region struct {
	start, end uint64
	path       string
}

// startTracee stops a program at its first instruction.
func startTracee(t *testing.T, path string, env []string, args ...string) *tracee {
	p := &tracee{T: t, word: 8}
	stayOnOneCPU(p)
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.SysProcAttr = append([]string{}, env...), &syscall.SysProcAttr{Ptrace: true}
	p.must(cmd.Start())
	p.pid = cmd.Process.Pid
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		for err := error(nil); err == nil || err == unix.EINTR; { //nolint:errorlint // a bare errno
			_, err = unix.Wait4(-1, nil, unix.WALL|unix.WNOTHREAD, nil)
		}
		_ = cmd.Process.Release()
	})
	p.wait()
	p.ptrace(unix.PTRACE_SETOPTIONS, p.pid, 0, unix.PTRACE_O_EXITKILL)
	const compatibilityCS = 0x23
	if p.ptraceRegisters(p.pid).Cs == compatibilityCS {
		p.word = 4
	}
	p.readRegions()
	return p
}

// stayOnOneCPU is called before the child starts, which inherits the set. A step is two context switches, which cost
// least on one CPU.
func stayOnOneCPU(p *tracee) {
	runtime.LockOSThread() // for good: ptrace answers only this thread, and its affinity changes
	var cpu uint32
	var one unix.CPUSet
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	one.Set(int(cpu))
	p.must(unix.SchedSetaffinity(0, &one))
}

func (p *tracee) must(err error) {
	if err != nil {
		p.Helper()
		p.Fatal(err)
	}
}

func (p *tracee) ptrace(request, tid int, address, data uintptr) {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0); errno != 0 {
		p.Fatalf("ptrace %d: %v", request, errno)
	}
}

// wait returns the next thread of this tracee that stops or ends.
func (p *tracee) wait() (tid int, status unix.WaitStatus) {
	for {
		tid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		if err != unix.EINTR {
			p.must(err)
			return tid, status
		}
	}
}

func (p *tracee) registers(tid int) registers {
	r := p.ptraceRegisters(tid)
	sampled := []uint64{r.Rax, r.Rbx, r.Rcx, r.Rdx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.Rip, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15}
	if p.word == 4 {
		sampled = sampled[:9]
	}
	return registers{pc: r.Rip, sp: r.Rsp, fp: r.Rbp, sampled: sampled, systemCall: r.Orig_rax}
}

// ptraceRegisters has the 64-bit layout for a 32-bit program too, which PTRACE_GETREGSET does not.
func (p *tracee) ptraceRegisters(tid int) (r unix.PtraceRegs) {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGS, uintptr(tid), 0, uintptr(unsafe.Pointer(&r)), 0, 0); errno != 0 {
		p.Fatalf("reading registers: %v", errno)
	}
	return r
}

func (p *tracee) read(address uint64, into []byte) []byte {
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, _ := unix.ProcessVMReadv(p.pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	return into[:max(n, 0)]
}

func (p *tracee) wordAt(address uint64) uint64 {
	var word [8]byte
	p.read(address, word[:p.word])
	return binary.LittleEndian.Uint64(word[:])
}

func (p *tracee) readRegions() {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.pid))
	p.must(err)
	p.regions = p.regions[:0]
	for line := range strings.Lines(string(text)) {
		var r region
		_, err := fmt.Sscanf(line, "%x-%x", &r.start, &r.end)
		p.must(err)
		if fields := strings.Fields(line); len(fields) > 5 {
			r.path = fields[5]
		}
		p.regions = append(p.regions, r)
	}
}

func (p *tracee) regionAt(address uint64) region {
	for again := false; ; again = true {
		for _, r := range p.regions {
			if r.start <= address && address < r.end {
				return r
			}
		}
		if again {
			return region{}
		}
		p.readRegions() // the main stack grows with no system call
	}
}

// addressOf finds a function of the program at path, in the file with symbols.
func (p *tracee) addressOf(function, path, withSymbols string) uint64 {
	f, err := elf.Open(withSymbols)
	p.must(err)
	defer f.Close()
	symbols, err := f.Symbols()
	p.must(err)
	var address uint64
	for _, s := range symbols {
		if s.Name == function {
			address = s.Value
		}
	}
	if f.Type == elf.ET_DYN {
		address += p.regions[slices.IndexFunc(p.regions, func(r region) bool { return r.path == path })].start
	}
	return address
}

// runTo lets the main thread run to the entry of a function.
func (p *tracee) runTo(function, path, withSymbols string) {
	address := p.addressOf(function, path, withSymbols)
	original := p.read(address, make([]byte, 1))
	_, err := unix.PtracePokeText(p.pid, uintptr(address), []byte{0xcc})
	p.must(err)
	for signal := unix.Signal(0); signal != unix.SIGTRAP; {
		p.ptrace(unix.PTRACE_CONT, p.pid, 0, uintptr(signal))
		_, status := p.wait()
		if signal = status.StopSignal(); !status.Stopped() {
			p.Fatalf("the program ended with status %#x before %s", status, function)
		}
	}
	_, err = unix.PtracePokeText(p.pid, uintptr(address), original)
	p.must(err)
	p.ptrace(unix.PTRACE_POKEUSR, p.pid, unsafe.Offsetof(unix.PtraceRegs{}.Rip), uintptr(address))
	p.readRegions()
}

// accepts reports whether a thread has a signal unblocked.
func (p *tracee) accepts(tid int, signal unix.Signal) bool {
	var blocked uint64
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGMASK, uintptr(tid), 8, uintptr(unsafe.Pointer(&blocked)), 0, 0)
	return errno == 0 && blocked>>(signal-1)&1 == 0
}
