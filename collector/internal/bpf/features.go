package bpf

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"
)

// checkKernel loads the least program that has both a function and a tail call.
func checkKernel() error {
	tooOld := fmt.Errorf("BPF needs Linux %s or later, built with CONFIG_BPF_EVENTS", host.oldestKernel)
	if err := features.HaveProgramType(ebpf.TracePoint); errors.Is(err, ebpf.ErrNotSupported) {
		return tooOld
	}
	programs, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	if err != nil {
		return explain(err)
	}
	defer programs.Close()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.TracePoint, License: "Dual MIT/GPL", Instructions: asm.Instructions{
		asm.LoadMapPtr(asm.R2, programs.FD()), asm.Mov.Imm(asm.R3, 0), asm.FnTailCall.Call(), asm.Call.Label("function"), asm.Return(),
		asm.Mov.Imm(asm.R0, 0).WithSymbol("function"), asm.Return(),
	}})
	if errors.Is(err, unix.EINVAL) {
		return tooOld
	} else if err != nil {
		return explain(err)
	}
	return program.Close()
}

func hasHelper(helper asm.BuiltinFunc) bool {
	defer liftLockedMemoryLimit()()
	return !errors.Is(features.HaveProgramHelper(ebpf.TracePoint, helper), ebpf.ErrNotSupported)
}

var lockedMemory struct {
	sync.Mutex
	lifts int
	limit unix.Rlimit // before the first of them
}

// liftLockedMemoryLimit is for Linux 5.10, which charges maps and programs to that limit. It is put back, since the command
// of proffs run inherits it. Without the right to lift it, loading fails if it must.
func liftLockedMemoryLimit() (restore func()) {
	l := &lockedMemory
	l.Lock()
	defer l.Unlock()
	if l.lifts++; l.lifts == 1 {
		_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &l.limit)
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	}
	return func() {
		l.Lock()
		defer l.Unlock()
		if l.lifts--; l.lifts == 0 {
			_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &l.limit)
		}
	}
}
