package cfi

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// A tracee is a child of the test, stopped under ptrace.
type tracee struct {
	*testing.T
	pid      int
	memory   *os.File
	stackEnd uint64
	code     []mappedCode
}

type mappedCode struct {
	start, end, bias uint64
	table            *Table
}

// trace runs a program to its first breakpoint.
func trace(t *testing.T, path string) *tracee {
	runtime.LockOSThread() // ptrace answers only the thread that attached
	cmd := exec.Command(path)
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Ptrace: true}
	p := &tracee{T: t}
	p.must(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	p.pid = cmd.Process.Pid
	p.wait()
	p.must(syscall.PtraceCont(p.pid, 0))
	p.wait()

	var err error
	p.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", p.pid))
	p.must(err)
	t.Cleanup(func() { p.memory.Close() })
	for line := range strings.Lines(string(readFile(t, fmt.Sprintf("/proc/%d/maps", p.pid)))) {
		var start, end, offset uint64
		var mode string
		_, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &mode, &offset)
		p.must(err)
		switch name := strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]); {
		case name == "[stack]":
			p.stackEnd = end
		case name == "[vdso]":
			p.addCode(p.read(start, end), start, end, offset)
		case mode == "r-xp" && strings.HasPrefix(name, "/"):
			p.addCode(readFile(t, name), start, end, offset)
		}
	}
	return p
}

func (p *tracee) addCode(image []byte, start, end, offset uint64) {
	table, f := mustLoad(p, image)
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 {
			p.code = append(p.code, mappedCode{start, end, start - offset + segment.Off - segment.Vaddr, table})
		}
	}
}

func (p *tracee) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *tracee) wait() syscall.Signal {
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.pid, &status, 0, nil)
	p.must(err)
	if !status.Stopped() {
		p.Fatalf("the program ended with status %#x", status)
	}
	return status.StopSignal()
}

// step runs one instruction, or enters the handler of a signal.
func (p *tracee) step(deliver syscall.Signal) syscall.Signal {
	if _, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, syscall.PTRACE_SINGLESTEP, uintptr(p.pid), 0, uintptr(deliver), 0, 0); errno != 0 {
		p.Fatal(errno)
	}
	return p.wait()
}

func (p *tracee) read(start, end uint64) []byte {
	data := make([]byte, end-start)
	_, err := p.memory.ReadAt(data, int64(start))
	p.must(err)
	return data
}

func (p *tracee) sample() (Regs, Stack) {
	var r syscall.PtraceRegs
	p.must(syscall.PtraceGetRegs(p.pid, &r))
	return Regs{Known: 1<<RegCount - 1, Value: [arch.MaxRegisters]uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip,
	}}, Stack{r.Rsp, p.read(r.Rsp, p.stackEnd)}
}

func (p *tracee) rule(pc uint64) (*Rule, bool) {
	for _, c := range p.code {
		if c.start <= pc && pc < c.end {
			return c.table.Rule(pc - c.bias)
		}
	}
	return nil, false
}

// unwind returns the registers of all callers, outermost first.
func (p *tracee) unwind(regs Regs, stack Stack) (callers []Regs) {
	for pc := regs.Value[PC]; len(callers) < 100; {
		rule, ok := p.rule(pc)
		if !ok {
			p.Fatalf("no rule at %#x, %d frames up", pc, len(callers))
		}
		switch outcome := rule.Step(&regs, stack); outcome {
		case Outermost:
			slices.Reverse(callers)
			return callers
		case OutOfStack, Broken:
			p.Fatalf("%v at %#x, %d frames up", outcome, pc, len(callers))
		}
		callers = append(callers, regs)
		if pc = regs.Value[PC]; !rule.Signal() {
			pc--
		}
	}
	p.Fatal("the stack never ends")
	return nil
}

// At every instruction of a real program, unwinding must give back the
// registers that each caller had, as noted when it made its call.
func TestEveryInstructionUnwinds(t *testing.T) {
	for _, flags := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer", "-O0"} {
		t.Run(flags, func(t *testing.T) {
			p := trace(t, compile(t, "gcc", "testdata/walk.c", "-Wl,-z,lazy", flags))
			const breakpoint, preserved = 0xcc, 1<<rbx | 1<<FP | 0xf<<r12 | 1<<SP | 1<<PC
			regs, stack := p.sample()
			want := p.unwind(regs, stack)
			var pending syscall.Signal
			steps, signals := 0, 0
			for ; p.read(regs.Value[PC], regs.Value[PC]+1)[0] != breakpoint; steps++ {
				before, delivering := regs, pending != 0
				if pending = p.step(pending); pending == syscall.SIGTRAP {
					pending = 0
				}
				regs, stack = p.sample()
				top, _ := stack.Word(amd64, stack.Base)
				caller := regs
				caller.Value[PC], caller.Value[SP], caller.Known = top, stack.Base+wordSize, preserved
				switch {
				case delivering:
					want = append(want, before, caller)
					signals++
				case stack.Base == before.Value[SP]-wordSize && top-before.Value[PC]-1 < 15 && regs.Value[PC] != top:
					want = append(want, caller)
				case regs.Value[PC] == want[len(want)-1].Value[PC] && stack.Base == want[len(want)-1].Value[SP]:
					want = want[:len(want)-1]
				}

				got := p.unwind(regs, stack)
				if len(got) != len(want) {
					t.Fatalf("at %#x: %d callers, want %d", regs.Value[PC], len(got), len(want))
				}
				for i := range want {
					for reg := range uint64(RegCount) {
						w, matters := want[i].get(reg)
						if g, known := got[i].get(reg); matters && (!known || g != w) {
							t.Fatalf("at %#x, %d frames up: %s is wrong (known: %v)", regs.Value[PC], len(want)-i, readelfNames[reg], known)
						}
					}
				}
			}
			if steps < 1000 || signals != 1 {
				t.Errorf("%d instructions and %d signals: the program did not run its course", steps, signals)
			}
		})
	}
}
