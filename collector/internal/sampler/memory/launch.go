package memory

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/resolve"
)

// maxLoaderStops bounds the wait for a loader that is neither glibc's nor musl's.
const maxLoaderStops = 1 << 16

// holdLaunched finds the command that this thread has started and traces, if there is one. It lets the command's loader map
// its libraries, has it probed, and then lets it go. So its first allocation is seen.
func holdLaunched(probe func(pids ...int32) error) error {
	pids := procs.Everyone()
	i := slices.IndexFunc(pids, func(pid int32) bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		return bytes.Contains(status, fmt.Appendf(nil, "\nTracerPid:\t%d\n", unix.Gettid()))
	})
	if i < 0 {
		return nil
	}
	pid := int(pids[i])
	stopped, err := runLoader(pid)
	if stopped {
		_ = probe(pids[i]) // a failure is counted and logged, and the command runs all the same
		err = errors.Join(err, unix.PtraceDetach(pid))
	}
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("holding the command until it has its probes: %w", err)
	}
	return nil
}

// runLoader returns at the first call of set_tid_address, which glibc's loader makes once it has mapped all libraries,
// and musl's is the library. stopped is false if the command has ended.
func runLoader(pid int) (stopped bool, err error) {
	const syscallStop = unix.SIGTRAP | 0x80
	signal, err := awaitStop(pid) // at its exec
	if signal == 0 {
		return false, err
	}
	if err := unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD); err != nil || !hasLoader(pid) {
		return true, err
	}
	for range maxLoaderStops {
		if signal == unix.SIGTRAP || signal == syscallStop {
			signal = 0
		}
		if err := unix.PtraceSyscall(pid, int(signal)); err != nil {
			return true, err
		}
		if signal, err = awaitStop(pid); signal == 0 {
			return false, err
		}
		if signal == syscallStop && isLoaded(pid) {
			break
		}
	}
	return true, nil
}

// awaitStop returns 0 if the command has ended, and leaves that for its starter to collect.
func awaitStop(pid int) (unix.Signal, error) {
	const trapped, statusOffset = 4, 24 // CLD_TRAPPED, and si_status
	var info unix.Siginfo
	for {
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || info.Code != trapped {
			return 0, err
		}
		return unix.Signal(*(*int32)(unsafe.Add(unsafe.Pointer(&info), statusOffset))), nil
	}
}

// hasLoader reports whether a program that has just been exec'd has a second file mapped.
func hasLoader(pid int) bool {
	mapped, _ := resolve.ReadMappings(resolve.PID(pid))
	mapped = slices.DeleteFunc(mapped, func(m resolve.Mapping) bool { return m.Inode == 0 })
	return slices.ContainsFunc(mapped, func(m resolve.Mapping) bool { return m.Inode != mapped[0].Inode })
}

// isLoaded is also true where it cannot tell, as of a 32-bit program.
func isLoaded(pid int) bool {
	var call struct { // the start of struct ptrace_syscall_info
		op           uint8
		architecture uint32
		_, _, number uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(pid), unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	return errno != 0 || call.architecture != native || call.op == unix.PTRACE_SYSCALL_INFO_ENTRY && call.number == unix.SYS_SET_TID_ADDRESS
}
