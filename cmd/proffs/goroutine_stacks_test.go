package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// wantOfStacks requires that of the stacks that match among, at least a percentage match pattern.
func wantOfStacks(t *testing.T, stacks, among, pattern string, percent float64) {
	t.Helper()
	selector := regexp.MustCompile(among)
	var selected strings.Builder
	for line := range strings.Lines(stacks) {
		if selector.MatchString(line) {
			selected.WriteString(line)
		}
	}
	if selected.Len() == 0 {
		t.Fatalf("no stack has %s\n%s", among, stacks)
	}
	share := stackShare(t, selected.String(), pattern)
	if t.Logf("%.1f%% of the stacks with %s match %s", share, among, pattern); share < percent {
		t.Errorf("want %v%%\n%.8000s", percent, &selected)
	}
}

// wantNoStack fails for each stack that matches.
func wantNoStack(t *testing.T, stacks, pattern string) {
	t.Helper()
	for _, line := range regexp.MustCompile(`(?m)^.*?(?:`+pattern+`).*`).FindAllString(stacks, 5) {
		t.Errorf("false stack: %s", line)
	}
}

// buildWithOldestGo compiles a workload of one file, outside our module, which asks for a newer release.
func buildWithOldestGo(t *testing.T, source string) string {
	t.Helper()
	cmd := exec.Command(need.Tool(t, "go-1.21", "go"), "build", "-o", "program", WorkloadPath(t, source))
	cmd.Dir = OpenDir(t)
	cmd.Env = append(os.Environ(), "GOROOT=", "GOFLAGS=", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return filepath.Join(cmd.Dir, "program")
}

func TestGoroutinesFramesFromOtherStacks(t *testing.T) {
	t.Parallel()
	need.Root(t)
	const fromMain = `^runtime.goexit;runtime.main;main.main;main.repeat;`
	for release, build := range map[string]func(*testing.T) string{
		"ours": func(t *testing.T) string {
			return BuildWorkload(t, "go", "native/goswitch", "-ldflags=-s", "-buildmode=pie")
		},
		"1.21": func(t *testing.T) string { return buildWithOldestGo(t, "native/goswitch/main.go") },
	} {
		t.Run(release, func(t *testing.T) {
			program := build(t)
			const grows = `;runtime.morestack;runtime.newstack;runtime.copystack`
			withBPF := mountRoomy(t, "sh", "-c", `echo ready; read go; exec "$0"`, program).Finish().Read("stacks")
			wantOfStacks(t, withBPF, `runtime.copystack`,
				`^(runtime.goexit;main.inNewGoroutine.func1|\[truncated\](;main.deep){1000})((;main.deep)+|(;main.ping|;main.pongs)+)`+grows, 95)
			wantOfStacks(t, withBPF, `main.yields`, fromMain+`main.yields`, 100)
			wantOfStacks(t, withBPF, `runtime.readmemstats_m`, fromMain+`main.readsStatistics;runtime.ReadMemStats;runtime.systemstack;`, 95)
			wantNoStack(t, withBPF, `;runtime.mcall;.*runtime.schedule`)

			stacks := RunSaved(t, 0, "--bpf=off", "--", program).Read("stacks")
			wantOfStacks(t, stacks, `runtime.copystack`,
				`^\[truncated\];(main.deep;main.deep|main.pongs;main.ping|main.ping;\[unknown\])`+grows, 95)
			wantOfStacks(t, stacks, `main.deep;runtime.morestack;`, `^\[truncated\];main.deep;main.deep;runtime.morestack`, 100)
			wantOfStacks(t, stacks, `main.ping;\[unknown\]`, `^\[truncated\];main.ping;\[unknown\];runtime.morestack`, 100)
			wantOfStacks(t, stacks, `^runtime.m(call|orestack)`, `;runtime.(schedule|goexit0|stopm|wakep)\b`, 100)
			wantNoStack(t, stacks, `;runtime.mcall;runtime.gosched_m;runtime.goschedImpl;runtime.schedule`)

			wantOfStacks(t, stacks, `time.now`, fromMain+`main.readsClock;time.Now;(time.runtimeNow;)?time.now`, 95)
			wantOfStacks(t, stacks, `runtime.readmemstats_m`, fromMain+`main.readsStatistics;runtime.ReadMemStats;runtime.systemstack;`, 95)
			wantOfStacks(t, stacks, `;syscall.rawVforkSyscall`, `;syscall.forkAndExecInChild1;syscall.rawVforkSyscall`, 100)
			// Within pushCall the saved registers are half rewritten.
			wantOfStacks(t, stacks, `main.faults;runtime.sigreturn`,
				fromMain+`main.faultsOften;main.faults;runtime.sigreturn|^\[truncated\];main.faults;.*\.pushCall`, 100)
			wantNoStack(t, stacks, `^runtime.sigtramp`)
		})
	}
}

func TestCgoCallbacks(t *testing.T) {
	t.Parallel()
	need.Root(t)
	stacks := RunSaved(t, 0, "--", BuildWorkload(t, "go", "native/gocallback")).Read("stacks")
	const callers = `(runtime.goexit;[^;]*;)?main.callsC;main._Cfunc_calls_back;runtime.cgocall;runtime.asmcgocall;calls_back;`
	wantOfStacks(t, stacks, `;before`, `^`+callers+`before`, 90)
	wantOfStacks(t, stacks, `;main.spin`, `^`+callers+`calledBack;crosscall2;runtime.cgocallback;`, 90)
	// By now the frame pointer leads to the stack that the goroutine has left.
	wantOfStacks(t, stacks, `;after`, `^\[truncated\];(((main.callsC;)?main._Cfunc_calls_back;)?runtime.cgocall;)?runtime.asmcgocall;|^`+callers, 100)
}
