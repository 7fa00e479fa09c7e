package procs

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	sleepingStatus = "Name:\tState: R\nState:\tS (sleeping)\nvoluntary_ctxt_switches:\t40\nnonvoluntary_ctxt_switches:\t2\n"
	sleepingStack  = "[<0>] futex_wait+0x1f/0x40\n[<0>] wait_on.isra.0+0x9/0x20 [ext4]\n[<0>] 0xffffffffc0001234\n"
	sleepingCall   = "202 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffc0000 0x401000\n"
)

func TestParseSleeper(t *testing.T) {
	for state, want := range map[string]bool{"S (sleeping)": true, "D (disk sleep)": true, "T (stopped)": true, "R (running)": false, "Z (zombie)": false} {
		if switches, asleep := parseSleep(strings.Replace(sleepingStatus, "S (sleeping)", state, 1)); switches != 42 || asleep != want {
			t.Errorf("%s: got %d, %v", state, switches, asleep)
		}
	}
	if got, want := parseKernelStack(sleepingStack), []string{"futex_wait", "wait_on"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for text, want := range map[string]bool{sleepingCall: true, "-1 0x7ffc0000 0x401000\n": true, "running\n": false, "-1 0x0 0x0\n": false, "": false} {
		if sp, pc, ok := parseSyscall(text); ok != want || (ok && (sp != 0x7ffc0000 || pc != 0x401000)) {
			t.Errorf("%q: got %#x, %#x, %v", text, sp, pc, ok)
		}
	}
}

func FuzzParseSleeper(f *testing.F) {
	for _, seed := range []string{sleepingStatus, sleepingStack, sleepingCall} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		switches, asleep := parseSleep(text)
		_, pc, ok := parseSyscall(text)
		if (asleep && switches == 0) || (ok && pc == 0) || slices.Contains(parseKernelStack(text), "") {
			t.Error("a parser gave its value for nothing as an answer")
		}
	})
}

func TestSwitchesTellWhetherASleeperHasRun(t *testing.T) {
	cat := exec.Command("/bin/cat")
	input, err := cat.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cat.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cat.Wait()
	})
	pids := []int32{int32(cat.Process.Pid)}
	await := func(what string, holds func(Sleeper) bool) Sleeper {
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(5 * time.Millisecond) {
			if found := Sleepers(pids, 4096); len(found) == 1 && holds(found[0]) {
				return found[0]
			}
		}
		t.Fatalf("cat never %s", what)
		return Sleeper{}
	}
	var last uint64
	settled := await("slept on", func(s Sleeper) bool {
		same := s.Switches == last
		last = s.Switches
		return same
	})
	if os.Geteuid() == 0 && (settled.Parked.PC == 0 || len(settled.Stack) == 0) {
		t.Errorf("root got the PC %#x and %d bytes of stack", settled.Parked.PC, len(settled.Stack))
	}
	if _, err := input.Write([]byte("wake\n")); err != nil {
		t.Fatal(err)
	}
	await("slept anew", func(s Sleeper) bool { return s.Switches > settled.Switches })
}
