package kallsyms

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// answerBytes holds the longest name (KSYM_NAME_LEN), an offset, a size and a module.
const answerBytes = 640

// An asker has the kernel name one address, as it does in its own log. That takes a few microseconds, where writing out
// /proc/kallsyms takes it tens of milliseconds. It is a BPF program that is attached to nothing, and is run by hand.
type asker struct {
	program *ebpf.Program
	answer  *ebpf.Map
}

// newAsker needs CAP_BPF, CAP_PERFMON and Linux 5.13.
func newAsker() (*asker, error) {
	const format = "%pS\x00"
	constant, err := ebpf.NewMap(&ebpf.MapSpec{
		Type: ebpf.Array, KeySize: 4, ValueSize: uint32(len(format)), MaxEntries: 1, Flags: unix.BPF_F_RDONLY_PROG,
		Contents: []ebpf.MapKV{{Key: uint32(0), Value: []byte(format)}},
	})
	if err != nil {
		return nil, err
	}
	defer constant.Close()
	answer, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: answerBytes, MaxEntries: 1})
	if err = errors.Join(err, constant.Freeze()); err != nil {
		answer.Close()
		return nil, err
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "proffs_ksym", Type: ebpf.RawTracepoint, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{ // return bpf_snprintf(answer, answerBytes, format, &context[0], 8)
			asm.LoadMem(asm.R0, asm.R1, 0, asm.DWord),
			asm.StoreMem(asm.RFP, -8, asm.R0, asm.DWord),
			asm.LoadMapValue(asm.R1, answer.FD(), 0),
			asm.Mov.Imm(asm.R2, answerBytes),
			asm.LoadMapValue(asm.R3, constant.FD(), 0),
			asm.Mov.Reg(asm.R4, asm.RFP),
			asm.Add.Imm(asm.R4, -8),
			asm.Mov.Imm(asm.R5, 8),
			asm.FnSnprintf.Call(),
			asm.Return(),
		},
	})
	if err != nil {
		answer.Close()
		return nil, err
	}
	a := &asker{program, answer}
	if a.text(0) == "" {
		a.close()
		return nil, errors.New("the program gives no answer")
	}
	return a, nil
}

func (a *asker) close() {
	a.program.Close()
	a.answer.Close()
}

// text is "name+0x10/0x50 [module]", or a number for an address that has no symbol, or "" after a failure.
func (a *asker) text(addr uint64) string {
	var text [answerBytes]byte
	length, err := a.program.Run(&ebpf.RunOptions{Context: addr})
	if err != nil || length == 0 || length > answerBytes || a.answer.Lookup(uint32(0), text[:]) != nil {
		return ""
	}
	return string(text[:length-1])
}

// ask returns the kernel's symbol for an address, which reaches to the next. It is for one goroutine at a time.
func (a *asker) ask(addr uint64) (dynamicSymbol, bool) {
	answer, _, _ := strings.Cut(a.text(addr), " ")
	name, extent, _ := strings.Cut(answer, "+")
	offsetText, sizeText, _ := strings.Cut(extent, "/")
	offset, offsetErr := strconv.ParseUint(offsetText, 0, 64)
	size, sizeErr := strconv.ParseUint(sizeText, 0, 64)
	return dynamicSymbol{addr - offset, size, name, true}, offsetErr == nil && sizeErr == nil && offset < size && name != ""
}

// function is ask, with the names that /proc/kallsyms would lead to.
func (a *asker) function(addr uint64) (dynamicSymbol, bool) {
	const maxLabels = 16
	found, ok := a.ask(addr)
	owner := found
	for i := 0; ok && isLabel([]byte(owner.name)); i++ {
		owner, ok = a.ask(owner.start - 1)
		ok = ok && i < maxLabels
	}
	name := owner.name
	switch kindOf('T', []byte(name)) {
	case boundary:
		ok = false
	case padding:
		name, ok = name[len("__pfx_"):], ok && owner.size <= maxPadding
	}
	found.name = symtab.Demangle(symtab.TrimClone(usualAlias(name)))
	return found, ok
}

// usualAlias undoes the kernel's choice among the names at one address, which is the first by the alphabet.
func usualAlias(name string) string {
	if strings.HasPrefix(name, "__pi___") { // for position-independent code
		return name[len("__pi_"):]
	}
	// A system call with no arguments has one function for all its entry points (SYSCALL_DEFINE0).
	for _, prefix := range []string{"__do_sys_", "__ia32_sys_"} {
		if call, ok := strings.CutPrefix(name, prefix); ok && runtime.GOARCH == "amd64" && slices.Contains([]string{
			"fork", "getegid", "geteuid", "getgid", "getpgrp", "getpid", "getppid", "gettid", "getuid", "inotify_init", "munlockall",
			"ni_syscall", "pause", "restart_syscall", "rt_sigreturn", "sched_yield", "setsid", "sync", "uprobe", "uretprobe", "vfork", "vhangup",
		}, call) {
			return "__x64_sys_" + call
		}
	}
	return name
}
