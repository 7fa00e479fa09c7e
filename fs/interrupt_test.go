package fs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/testdata/fake"
	"github.com/proffs/proffs/testdata/need"
)

// slowMount is a mount on which the counter slow, and each command that names it, blocks until it is told to finish.
type slowMount struct {
	mounted
	collector *fake.Collector
	begun     chan struct{}
	finish    chan error
}

func mountSlow(t *testing.T) slowMount {
	m := slowMount{collector: fake.With(fake.Machine()), begun: make(chan struct{}, 16), finish: make(chan error)}
	block := func() error { m.begun <- struct{}{}; return <-m.finish }
	var oneAtATime sync.Mutex // as in the collector, where only a save does not take it
	m.collector.Before = func(call string) error {
		if !strings.HasPrefix(call, "Save") {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
		}
		if strings.Contains(call, "slow") {
			return block()
		}
		return nil
	}
	m.collector.Views["slow"] = func() view.View { _ = block(); return fake.Machine() }
	m.mounted = mount(t, fakeTree(t, m.collector))
	t.Cleanup(func() { close(m.finish) })
	return m
}

func buildWriter(t *testing.T) string {
	need.Program(t, "gcc")
	writer := filepath.Join(t.TempDir(), "writer")
	if out, err := exec.Command("gcc", "-o", writer, "testdata/writer.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return writer
}

// client is a process that uses the mount.
type client struct {
	t       *testing.T
	process *os.Process
	ended   chan string
}

func (m slowMount) start(script string) client {
	m.t.Helper()
	cmd := m.command(script)
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	c := client{m.t, cmd.Process, make(chan string, 1)}
	go func() {
		_ = cmd.Wait() // the state has it
		c.ended <- cmd.ProcessState.String()
	}()
	return c
}

// signal pauses after each, so that the request is interrupted before the next arrives.
func (c client) signal(signals ...syscall.Signal) {
	c.t.Helper()
	for _, signal := range signals {
		if err := c.process.Signal(signal); err != nil {
			c.t.Errorf("%v: %v", signal, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c client) expectEnd(want string) {
	c.t.Helper()
	select {
	case got := <-c.ended:
		if got != want {
			c.t.Errorf("it ended with %s, want %s", got, want)
		}
	case <-time.After(40 * time.Second):
		c.t.Fatalf("it is stuck, and should have ended with %s", want)
	}
}

// awaitWrite returns once the process is blocked in write(2).
func (c client) awaitWrite() {
	for {
		call, err := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", c.process.Pid))
		if err != nil {
			c.t.Fatal(err)
		}
		if strings.HasPrefix(string(call), fmt.Sprintf("%d ", syscall.SYS_WRITE)) {
			time.Sleep(100 * time.Millisecond) // for the request to be read
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (m slowMount) expectCalls(want string) {
	m.t.Helper()
	if got := strings.Join(m.collector.Calls(), " "); got != want {
		m.t.Errorf("ran %s, want %s", got, want)
	}
}

// expectOutcome waits until the interrupted command has ended.
func (m slowMount) expectOutcome(want string) {
	m.t.Helper()
	m.expect(`while grep -q 'still running' error; do sleep 0.02; done; cat error`, want)
}

const (
	stillRunning = "save slow: the writer was interrupted; this command is still running, and no later line will run; read error again for its outcome\n"
	tookEffect   = "save slow: the writer was interrupted, but this command has taken effect; no later line was run\n"
	saveSlow     = `Save["slow" "false"]`
)

func TestAWriterCanBeEndedAndItsCommandFinishes(t *testing.T) {
	m, writer := mountSlow(t), buildWriter(t)
	canceled := fmt.Sprintf("exit status %d", syscall.ECANCELED)
	for _, test := range []struct {
		signals []syscall.Signal
		end     string
	}{
		{[]syscall.Signal{syscall.SIGKILL}, "signal: killed"},
		{[]syscall.Signal{syscall.SIGTERM}, "signal: terminated"},
		{[]syscall.Signal{syscall.SIGINT}, canceled}, // it has a handler
		// The kernel tells only of the first signal.
		{[]syscall.Signal{syscall.SIGURG, syscall.SIGKILL}, "signal: killed"},
		{[]syscall.Signal{syscall.SIGWINCH, syscall.SIGHUP}, "signal: hangup"},
	} {
		for _, text := range []string{`$'save slow\nreset\n'`, `'save slow'`} { // the second runs at close
			c := m.start(fmt.Sprintf("exec %s ctl %s close restart", writer, text))
			<-m.begun
			c.signal(test.signals...)
			c.expectEnd(test.end)
			m.expect(`cat error`, stillRunning)
			m.finish <- nil
			m.expectOutcome(tookEffect)
			m.expectCalls(saveSlow)
		}
	}
}

func TestAnInterruptedCommandThatFailsSaysWhy(t *testing.T) {
	m := mountSlow(t)
	c := m.start(`trap : INT; exec 3>ctl; echo save slow >&3 && exit 1; echo reset >&3 && exit 2; printf reset >&3; exit 0`)
	<-m.begun
	c.signal(syscall.SIGINT)
	c.expectEnd("exit status 0")
	m.finish <- refusal.New(refusal.NoSpace, "the disk is full")
	m.expectOutcome("save slow: the writer was interrupted, and then this command failed: the disk is full\n")
	m.expectCalls("")
}

func TestHarmlessSignalsNeitherFailAWriteNorRepeatIt(t *testing.T) {
	m, writer := mountSlow(t), buildWriter(t)
	for _, flags := range []string{"restart", "plain"} {
		for text, want := range map[string]string{`$'save slow\nreset\n'`: saveSlow + " Reset[]", `'save slow'`: saveSlow} {
			c := m.start(fmt.Sprintf("exec %s ctl %s close %s", writer, text, flags))
			<-m.begun
			c.signal(syscall.SIGURG, syscall.SIGCHLD, syscall.SIGWINCH, syscall.SIGALRM, syscall.SIGUSR1)
			m.finish <- nil
			c.expectEnd("exit status 0")
			m.expectCalls(want)
		}
	}
	m.expect(`cat error`, "")
}

func TestACommandThatHasNotBegunNeverRuns(t *testing.T) {
	m := mountSlow(t)
	first := m.start(`echo new slow cycles >ctl`)
	<-m.begun
	for _, line := range []string{"reset", "delete counters/a", "set jit=off"} {
		second := m.start(`echo ` + line + ` >ctl`)
		second.awaitWrite()
		second.signal(syscall.SIGKILL)
		second.expectEnd("signal: killed")
		m.expect(`cat error`, line+": the writer was interrupted before this command began; neither it nor any later line was run\n")
	}
	m.expect(`echo save a >ctl`, "") // it waits for no counter
	m.finish <- nil
	first.expectEnd("exit status 0")
	m.expect(`echo stop >ctl`, "")
	m.expectCalls(`Save["a" "false"] New["slow" "cycles"] Stop[]`)
}

func TestTheUnfinishedLineOfAKilledWriterDoesNotRun(t *testing.T) {
	m := mountSlow(t)
	for signal, end := range map[string]string{"KILL": "signal: killed", "TERM": "signal: terminated"} {
		m.start(`exec >ctl; printf 'reset ` + signal + `'; kill -` + signal + ` $$`).expectEnd(end)
		m.expect(`cat error`, "reset "+signal+": the writer was interrupted before this command began; neither it nor any later line was run\n")
	}
	m.expectCalls("")
}

func TestASlowLastLineDoesNotHoldUpAnExitForGood(t *testing.T) {
	m, writer := mountSlow(t), buildWriter(t)
	m.expect("exec "+writer+" ctl stop exit plain", "")
	m.expectCalls("Stop[]")
	m.start("exec " + writer + " ctl 'stop slow' exit plain").expectEnd("exit status 0")
	m.finish <- nil
	m.expect(`echo start >ctl`, "") // it waits its turn
	m.expectCalls(`Stop["slow"] Start[]`)
}

func TestAReaderOfASlowReportCanBeEnded(t *testing.T) {
	m := mountSlow(t)
	for _, script := range []string{"exec cat counters/slow/samples", "exec ls counters/slow/process"} {
		c := m.start(script)
		<-m.begun
		c.signal(syscall.SIGTERM)
		c.expectEnd("signal: terminated")
		m.finish <- nil
	}
	c := m.start(`trap : WINCH; read -r n <counters/slow/samples && exit "$n"`)
	<-m.begun
	c.signal(syscall.SIGWINCH)
	m.finish <- nil
	c.expectEnd("exit status 100")
	m.expect(`cat error samples`, "100\n")
}

func TestAResetDoesNotOvertakeAnInterruptedSave(t *testing.T) {
	m := mountSlow(t)
	saver := m.start("echo save slow >ctl")
	<-m.begun
	saver.signal(syscall.SIGKILL)
	saver.expectEnd("signal: killed")
	m.start("echo stop >ctl").expectEnd("exit status 0")
	resetter := m.start("echo reset >ctl")
	resetter.awaitWrite()
	if calls := fmt.Sprint(m.collector.Calls()); strings.Contains(calls, "Reset") {
		t.Errorf("the reset came first: %s", calls)
	}
	m.finish <- nil
	resetter.expectEnd("exit status 0")
}
