package main

// The tests here use the built binary as a user would. This file builds it, and builds and starts workloads;
// harness_mount_test.go mounts and reads.
//
// A test calls t.Parallel unless it floods the machine or needs the daemon to get a CPU promptly. Those say why.

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

const (
	// binaryVariable holds the path of the proffs under test. TestMain builds one unless it is set.
	binaryVariable = "PROFFS_TEST_BINARY"
	// namespaceVariable holds the name of the test that InOwnNamespace is running again.
	namespaceVariable = "PROFFS_TEST_NAMESPACE"
	// hangTimeout only keeps a hang from stalling the suite. No test depends on it otherwise.
	hangTimeout = 5 * time.Minute
	// defaultParallelism fills two CPUs. It does not grow with the machine, as many tests sample all its CPUs.
	defaultParallelism = "3"
)

// sharedDir holds what is built once for all tests. Any user can read it.
var sharedDir string

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "setting up the tests:", err)
		os.Exit(1)
	}
}

func setUpAndRun(m *testing.M) (err error) {
	if err := flag.Set("test.parallel", defaultParallelism); err != nil {
		return err
	}
	flag.Parse()
	// Under nohup or & these are ignored, which every child would inherit. A caught signal is not inherited.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	syscall.Umask(0o022) // other users run what the tests build
	if sharedDir, err = os.MkdirTemp("", "proffs-shared-"); err != nil {
		return err
	}
	defer os.RemoveAll(sharedDir)
	if err := os.Chmod(sharedDir, 0o755); err != nil {
		return err
	}
	if ProffsPath() == "" && !testing.Short() {
		if err := buildProffs(filepath.Join(sharedDir, "bin", "proffs")); err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

func buildProffs(binary string) error {
	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", UnderRace()), "-o", binary, ".")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building proffs: %w", err)
	}
	return os.Setenv(binaryVariable, binary)
}

// ProffsPath is the binary under test. Any user can run it.
func ProffsPath() string { return os.Getenv(binaryVariable) }

// UnderRace reports whether the tests, and so the binary, have the race detector.
func UnderRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > hangTimeout {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// WithLongerWaits is for what proffs does unasked after some time, where asking would spoil the test. It doubles the
// wait until an attempt succeeds, so a slow machine only takes longer.
func WithLongerWaits(t testing.TB, first time.Duration, attempt func(wait time.Duration) error) {
	t.Helper()
	for wait := first; ; wait *= 2 {
		err := attempt(wait)
		if err == nil {
			return
		}
		if t.Logf("after %v: %v", wait, err); wait > hangTimeout/10 {
			t.Fatal("gave up")
		}
	}
}

// OpenDir is a temporary directory that every user can write, with a short path.
func OpenDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "proffs-") //nolint:usetesting // TempDir's parent is closed to other users
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	Must(t, os.Chmod(dir, 0o777))
	return dir
}

// WorkloadPath is the absolute path of a file under testdata/workloads.
func WorkloadPath(t testing.TB, source string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../testdata/workloads", source))
	Must(t, err)
	return path
}

// BuildWorkload compiles a source under testdata/workloads with gcc, g++, clang, rustc or go. The program has the
// source's name without its extension, in an OpenDir of its own.
func BuildWorkload(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(OpenDir(t), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	args := append([]string{"-o", program, WorkloadPath(t, source)}, flags...) // libraries must follow the source
	if compiler == "go" {
		args = slices.Concat([]string{"build", "-buildvcs=false"}, flags, args[:3])
	}
	if output, err := exec.Command(need.Program(t, compiler), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", compiler, strings.Join(args, " "), err, output)
	}
	return program
}

// JavaClasses is the class path of all Java workloads, which are compiled once. Tests must not change it.
func JavaClasses(t testing.TB) string {
	t.Helper()
	need.Program(t, "javac")
	dir, err := compileJava()
	Must(t, err)
	return dir
}

var compileJava = sync.OnceValues(func() (string, error) {
	sources, err := filepath.Glob("../../testdata/workloads/*/*.java")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(sharedDir, "classes")
	flags := []string{"-J-XX:TieredStopAtLevel=1", "--release", "8", "-encoding", "UTF-8", "-d", dir}
	if output, err := exec.Command("javac", append(flags, sources...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("javac: %w\n%s", err, output)
	}
	return dir, nil
})

// AsUser makes a command run with that uid, the gid of the same number, and no other group.
func AsUser(uid int, cmd *exec.Cmd) *exec.Cmd {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	return cmd
}

// Child is a process that ends with its test at the latest.
type Child struct {
	PID    int
	t      testing.TB
	cmd    *exec.Cmd
	output string
	exited chan struct{}
}

// StartChild starts a command in a process group of its own, which is killed when the test ends. The streams that cmd
// leaves unset are kept for Output. For a child that waits until it is being profiled, use cmd.StdinPipe first.
func StartChild(t testing.TB, cmd *exec.Cmd) *Child {
	t.Helper()
	need.Program(t, cmd.Path)
	output, err := os.Create(filepath.Join(OpenDir(t), "output"))
	Must(t, err)
	defer output.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = output
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	Must(t, cmd.Start())
	c := &Child{PID: cmd.Process.Pid, t: t, cmd: cmd, output: output.Name(), exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(c.Kill)
	return c
}

// Signal sends the child a signal.
func (c *Child) Signal(s syscall.Signal) {
	c.t.Helper()
	Must(c.t, c.cmd.Process.Signal(s))
}

// Kill ends the child and its process group. Once the child has exited it does nothing, as the id may be another's.
func (c *Child) Kill() {
	if !c.Exited() {
		_ = syscall.Kill(-c.PID, syscall.SIGKILL) // it may be exiting
		<-c.exited
	}
}

// Exited reports whether the child has ended.
func (c *Child) Exited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// Ended waits for the child, and returns how it ended.
func (c *Child) Ended() syscall.WaitStatus {
	c.t.Helper()
	Eventually(c.t, c.cmd.String()+" exits", c.Exited)
	return c.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// Wait waits for the child, which must succeed.
func (c *Child) Wait() {
	c.t.Helper()
	if c.Ended() != 0 {
		c.t.Fatalf("%s: %s\n%s", c.cmd, c.cmd.ProcessState, c.Output())
	}
}

// Output is what the child has written so far.
func (c *Child) Output() string {
	c.t.Helper()
	text, err := os.ReadFile(c.output)
	Must(c.t, err)
	return string(text)
}

// AwaitOutput waits until the child has written the text.
func (c *Child) AwaitOutput(text string) {
	c.t.Helper()
	Eventually(c.t, c.cmd.String()+" says "+text, func() bool { return c.Exited() || strings.Contains(c.Output(), text) })
	if !strings.Contains(c.Output(), text) {
		c.t.Fatalf("%s ended (%s) without saying %q:\n%s", c.cmd, c.cmd.ProcessState, text, c.Output())
	}
}

// raceOptions returns a GORACE variable under which a race in any proffs fails the test, wherever its stderr goes.
func raceOptions(t testing.TB, dir string) string {
	t.Cleanup(func() {
		reports, err := filepath.Glob(filepath.Join(dir, "race.*"))
		Must(t, err)
		for _, report := range reports {
			text, err := os.ReadFile(report)
			Must(t, err)
			t.Errorf("proffs has a data race:\n%s", text)
		}
	})
	return "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(dir, "race")
}

// testEnvironment is ours, without what would change what proffs does.
func testEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SUDO_") || strings.HasPrefix(variable, "DEBUGINFOD_")
	})
}

// Proffs returns a command that runs the binary. Append to its Env for more variables.
func Proffs(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(need.Program(t, ProffsPath()), args...)
	cmd.Dir = OpenDir(t)
	cmd.Env = append(testEnvironment(), raceOptions(t, cmd.Dir))
	return cmd
}

// inNamespaces returns a command in new PID and mount namespaces, where "the whole machine" is the command's own
// processes. When it ends, so do they and their mounts.
func inNamespaces(t testing.TB, argv ...string) *exec.Cmd {
	t.Helper()
	need.Root(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*hangTimeout)
	t.Cleanup(cancel)
	// The shell stays as process 1, to reap orphans.
	unshare := []string{"--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", `"$@"; exit`, "init"}
	cmd := exec.CommandContext(ctx, need.Program(t, "unshare"), append(unshare, argv...)...)
	cmd.Env = testEnvironment()
	cmd.WaitDelay = time.Second
	return cmd
}

// InOwnNamespace runs the calling test again in new PID and mount namespaces. It is true there; here it is false,
// and the test has the other's outcome:
//
//	if !InOwnNamespace(t) {
//		return
//	}
func InOwnNamespace(t *testing.T) bool {
	t.Helper()
	if inside := os.Getenv(namespaceVariable); inside != "" && strings.HasPrefix(t.Name()+"/", inside+"/") {
		return true
	}
	self, err := os.Executable()
	Must(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := inNamespaces(t, self, "-test.v", "-test.run", pattern)
	cmd.Env = append(cmd.Env, namespaceVariable+"="+t.Name())
	output, err := cmd.CombinedOutput()
	t.Logf("in its namespace:\n%s", output)
	switch {
	case err != nil:
		t.Fatal(err)
	case bytes.Contains(output, []byte("--- SKIP: "+t.Name()+" ")):
		t.SkipNow()
	case !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatal("the test did not run")
	}
	return false
}

// ShellInNamespace runs a `bash -e` script in new PID and mount namespaces and an empty directory, with proffs on PATH
// and args as $1 and on. It must succeed; the result is its stdout. It must give proffs a --session-dir.
func ShellInNamespace(t testing.TB, script string, args ...string) string {
	t.Helper()
	cmd := inNamespaces(t, append([]string{"bash", "-ec", script, "script"}, args...)...)
	cmd.Dir = OpenDir(t)
	cmd.Env = append(cmd.Env, raceOptions(t, OpenDir(t)), "PATH="+filepath.Dir(ProffsPath())+":"+os.Getenv("PATH"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("script: %v\n%s%s", err, stdout, &stderr)
	}
	return string(stdout)
}
