package memory

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/probesite"
	"github.com/proffs/proffs/resolve"
)

// These are in assembly. The first instruction of each is one that the kernel emulates, or one that it single-steps.
func emulated()
func stepped()
func addresses() (ofEmulated, ofStepped uintptr)

// measureCosts times probes on functions of our own. A trap takes ten times as long on some machines as on others.
func measureCosts(programs *bpf.Memory) (costs bpf.Costs, err error) {
	self := int32(os.Getpid())
	if err := checkReturnProbes(self); err != nil {
		return costs, err
	}
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return costs, err
	}
	defer program.Close()
	mapped, err := resolve.ReadMappings(resolve.PID(self))
	if err != nil {
		return costs, err
	}
	account := programs.NewAccount(self)
	defer account.Close()
	account.SetScale(1)
	var probes links
	defer probes.close()
	measure := func(function func(), address uintptr, atReturn bool) time.Duration {
		i := slices.IndexFunc(mapped, func(m resolve.Mapping) bool { return m.Start <= uint64(address) && uint64(address) < m.End })
		probe := bpf.Probe{ // as that of a malloc(0), which is never sampled
			Offset: uint64(address) - mapped[i].Start + mapped[i].Offset, Role: bpf.RoleAllocate,
			Operands: [4]probesite.Register{bpf.Absent, 0, bpf.Absent, bpf.Absent},
		}
		err = errors.Join(err, probes.add(account, program, []bpf.Probe{probe}, atReturn))
		return timeOf(function)
	}
	ofEmulated, ofStepped := addresses()
	costs.Emulated, costs.Stepped = measure(emulated, ofEmulated, false), measure(stepped, ofStepped, false)
	costs.Return = max(measure(emulated, ofEmulated, true)-costs.Emulated, costs.Emulated/4)
	if err != nil {
		return bpf.Costs{}, fmt.Errorf("the kernel refused a uprobe (%w)", err)
	}
	return costs, nil
}

// timeOf returns the CPU time of one call.
func timeOf(function func()) time.Duration {
	const rounds, calls = 7, 100
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Go's signal handlers would not know the return address that a probe has put there.
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before) // these fail only for an unknown operation
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	var taken [rounds]time.Duration
	for i := range taken {
		start, _ := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
		for range calls {
			function()
		}
		end, _ := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
		taken[i] = (end - start) / calls
	}
	slices.Sort(taken[:])
	return taken[rounds/2]
}

func readClock(clock int32) (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano()), err
}

// filtersReturns is true of the kernels whose return probes make a system call that a seccomp filter can refuse.
var filtersReturns = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor, patch int
	_ = unix.Uname(&name) // it cannot fail
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d.%d", &major, &minor, &patch)
	return runtime.GOARCH == "amd64" && major == 6 && (minor == 11 || minor == 12 && patch < 14 || minor == 13 && patch < 3)
})

// checkReturnProbes refuses a process that a return probe might kill.
func checkReturnProbes(pid int32) error {
	if !filtersReturns() {
		return nil
	}
	if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); strings.Contains(string(status), "Seccomp:\t0") {
		return nil
	}
	return fmt.Errorf("process %d has a seccomp filter, with which a return probe needs Linux 6.12.14, 6.13.3 or later", pid)
}
