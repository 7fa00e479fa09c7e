package main

// What testdata/script/run*.sh cannot show, because a shell hides how a child died and has no terminal to type on.

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

func TestRunDiesOfItsCommandsSignal(t *testing.T) {
	t.Parallel()
	need.Root(t)
	// The Go runtime treats each of these in its own way.
	for _, signal := range []syscall.Signal{unix.SIGKILL, unix.SIGINT, unix.SIGSEGV, unix.SIGQUIT, unix.SIGUSR1, unix.SIGPIPE} {
		run := StartChild(t, Proffs(t, "run", "--", "sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$", signal)))
		expectReportAndDeath(t, run, signal)
	}
}

func expectReportAndDeath(t *testing.T, run *Child, signal syscall.Signal) {
	t.Helper()
	ended := run.Ended()
	if ended.Signal() != signal || ended.CoreDump() {
		t.Errorf("%s, want %s and no core", run.cmd.ProcessState, signal)
	}
	if output := run.Output(); !strings.Contains(output, "# samples") || strings.Contains(output, "goroutine") {
		t.Errorf("%s: want a report and no traceback:\n%s", signal, output)
	}
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	need.Root(t)
	for _, signal := range []syscall.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP} {
		run := StartChild(t, Proffs(t, "run", "--", "sh", "-c", "echo ready; while :; do :; done"))
		run.AwaitOutput("ready")
		run.Signal(signal)
		expectReportAndDeath(t, run, signal)
	}
}

func TestCtrlCEndsTheCommandAndGivesTheReport(t *testing.T) {
	t.Parallel()
	run, keyboard := runOnTerminal(t, "sh", "-c", "echo ready; while :; do :; done")
	_, err := keyboard.WriteString("\x03")
	Must(t, err)
	expectReportAndDeath(t, run, unix.SIGINT)
}

// Many programs take a second Ctrl-C as "quit without cleaning up". This command leaves the terminal's session, so
// any SIGINT that it gets is from proffs.
func TestCtrlCIsNotRepeated(t *testing.T) {
	t.Parallel()
	script := `trap 'echo interrupted' INT; trap 'exit 3' TERM; echo ready; while :; do :; done`
	run, keyboard := runOnTerminal(t, need.Program(t, "setsid"), "sh", "-c", script)
	_, err := keyboard.WriteString("\x03")
	Must(t, err)
	_, err = keyboard.Read(make([]byte, 1)) // the echo follows the signal
	Must(t, err)
	run.Signal(unix.SIGTERM)
	if status := run.Ended().ExitStatus(); status != 3 || strings.Contains(run.Output(), "interrupted") {
		t.Errorf("exit status %d, want 3 and no interrupt:\n%s", status, run.Output())
	}
}

// runOnTerminal starts `proffs run` in the foreground of a new terminal, and waits until the command says ready.
func runOnTerminal(t *testing.T, argv ...string) (run *Child, keyboard *os.File) {
	need.Root(t)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Must(t, err)
	t.Cleanup(func() { keyboard.Close() })
	Must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Must(t, err)
	defer terminal.Close()
	// The command dies with proffs even if it has left the process group.
	cmd := Proffs(t, append([]string{"run", "--", need.Program(t, "setpriv"), "--pdeathsig", "KILL"}, argv...)...)
	cmd.Stdin = terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	run = StartChild(t, cmd)
	run.AwaitOutput("ready")
	return run, keyboard
}
