package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Release is one build of a runtime.
type Release struct {
	Name    string
	Program func(testing.TB) string
	// Extra leaves it to `make test-all`. `make test` has the oldest and the newest of each runtime.
	Extra bool
}

// EachRelease runs a test on each, in parallel.
func EachRelease(t *testing.T, releases []Release, test func(t *testing.T, program string)) {
	t.Parallel()
	for _, release := range releases {
		if release.Extra && os.Getenv("PROFFS_TEST_ALL") == "" {
			continue
		}
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			test(t, release.Program(t))
		})
	}
}

// Started is a workload that was running before the mount. It has said "ready", and waits for a line on its input.
type Started struct {
	*Mount
	Child *Child
	// Release sends it that line.
	Release func()
}

// StartThenMount mounts once the workload is ready, with a default counter at 999 Hz unless the options say otherwise.
func StartThenMount(t *testing.T, options string, command ...string) *Started {
	t.Helper()
	if !strings.Contains(options, "hz") {
		options += "\nhz = 999"
	}
	return StartThenMountWith(t, Setup{Options: options}, command...)
}

// awaitRuntime waits until the process's runtime, if it has one, has been read and its walker loaded.
func (m *Mount) awaitRuntime(pid int) {
	_, _ = os.ReadFile(m.Path(fmt.Sprintf("jit/%d/status", pid)))
}

// StartThenMountWith is StartThenMount for any setup.
func StartThenMountWith(t *testing.T, setup Setup, command ...string) *Started {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = OpenDir(t)
	input, err := cmd.StdinPipe()
	Must(t, err)
	child := StartChild(t, cmd)
	child.AwaitOutput("ready")
	setup.PIDs = []int{child.PID}
	m := MountWith(t, setup)
	m.awaitRuntime(child.PID)
	return &Started{m, child, func() {
		_, err := fmt.Fprintln(input)
		Must(t, err)
	}}
}

// Finish lets the workload run to its end.
func (s *Started) Finish() *Started {
	s.Release()
	s.Child.Wait()
	return s
}

// JITStatus reads the workload's jit/PID/status.
func (s *Started) JITStatus() map[string]string {
	return s.Status(fmt.Sprintf("jit/%d/status", s.Child.PID))
}

// WantKnownSplit checks a workload that spends 60, 30 and 10% of its time under three methods. The busiest line of each
// must be one of the script that ends in "hot", and at least 99% of all stacks must be whole.
func WantKnownSplit(t *testing.T, m *Mount, script string, methods [3]string) {
	t.Helper()
	source, err := os.ReadFile(script)
	Must(t, err)
	lines, table := strings.Split(string(source), "\n"), m.Rows("methods")
	for i, want := range []float64{60, 30, 10} {
		got := TotalShare(table, methods[i])
		if t.Logf("%s has %.1f%%", methods[i], got); math.Abs(got-want) > 3 {
			t.Errorf("want %v%%:\n%s", want, table)
			continue
		}
		top := m.Rows("method/" + methods[i] + "/lines").Top().Line
		number, _ := strconv.Atoi(strings.TrimPrefix(top, script+":"))
		if number < 1 || number > len(lines) || !strings.HasSuffix(lines[number-1], "hot "+strconv.Itoa(i+1)) {
			t.Errorf("the busiest line of %s is %s, which does not end in \"hot %d\"", methods[i], top, i+1)
		}
	}
	wantOfStacks(t, m.Read("stacks"), ``, `^[^\[]|^\[unknown\]`, 99)
}

// churnTurns is how many thread names a workload for WantRightNamesUnderChurn goes through.
const churnTurns = 7

var madeFunction = regexp.MustCompile(`made_(\d+)`)

// WantRightNamesUnderChurn checks a workload that makes, runs and frees a function made_N for N = 0, 1, 2 and so on. Its
// log is its thread's name, which it sets to "turn-" and N modulo churnTurns for as long as the function runs.
func WantRightNamesUnderChurn(t *testing.T, m *Mount) {
	t.Helper()
	var all, named float64
	distinct := map[int]bool{}
	for turn := range churnTurns {
		for line := range strings.Lines(m.Read(fmt.Sprintf("thread/turn-%d/stacks", turn))) {
			samples, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			Must(t, err)
			all += samples
			if match := madeFunction.FindStringSubmatch(line); match != nil {
				n, _ := strconv.Atoi(match[1])
				if named, distinct[n] = named+samples, true; n%churnTurns != turn {
					t.Errorf("a sample of turn %d has the wrong name: %s", turn, line)
				}
			}
		}
	}
	t.Logf("%.0f of %.0f samples are named, in %d functions", named, all, len(distinct))
	if named < 0.95*all || len(distinct) < 100 {
		t.Errorf("want 95%% named, in at least 100 functions:\n%s", m.Rows("methods"))
	}
}

// WantDeepStacks checks that 99% of the stacks that reach a leaf are whole, with so many frames of a method.
func WantDeepStacks(t *testing.T, m *Mount, method, leaf string, frames int) {
	t.Helper()
	var right, all float64
	for line := range strings.Lines(m.Read("under/" + leaf + "/stacks")) {
		samples, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Must(t, err)
		count := 0
		for frame := range strings.SplitSeq(line, ";") {
			if frame == method {
				count++
			}
		}
		if all += samples; count == frames && !strings.HasPrefix(line, "[truncated]") {
			right += samples
		}
	}
	if t.Logf("%.0f of %.0f stacks are whole", right, all); all < 20 || right < 0.99*all {
		t.Errorf("want 99%% whole, with %d frames of %s:\n%s", frames, method, m.Read("status"))
	}
}
