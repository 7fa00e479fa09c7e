package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// Frame pointers make a wrong guess lead somewhere. The names in libc are those of its debug file.
func buildDetours(t *testing.T) string {
	return buildC(t, "detours.c", "-fno-omit-frame-pointer", "-pthread")
}

func TestReturnAddressesThatNoCallPushed(t *testing.T) {
	t.Parallel()
	program := buildDetours(t)
	for mode, want := range map[string]string{
		"null":    `^\[truncated\];__restore_rt;last_words;leaf`,
		"context": `^__start_context;coroutine;leaf`,
	} {
		t.Run(mode, func(t *testing.T) { wantStacks(t, RunSaved(t, 0, "--", program, mode).Read("stacks"), want) })
	}
	t.Run("context, with no names", func(t *testing.T) {
		stripped := buildC(t, "detours.c", "-fno-omit-frame-pointer", "-pthread", "-static")
		Must(t, exec.Command("objcopy", "--strip-symbol=__start_context", stripped).Run())
		wantStacks(t, RunSaved(t, 0, "--", stripped, "context").Read("stacks"), `^\[truncated\];\[unknown\];coroutine;leaf`)
	})
}

func TestAThreadInSigreturnKeepsItsCallers(t *testing.T) {
	t.Parallel()
	need.Root(t)
	stacks := RunSaved(t, 0, "--", buildDetours(t), "storm").Read("stacks")
	all := stackShare(t, stacks, `__restore_rt;.*do_syscall_64`)
	if whole := stackShare(t, stacks, `;main;storms;raise;.*__restore_rt;.*do_syscall_64`); all == 0 || whole < 0.9*all {
		t.Errorf("%.1f%% of the stacks are in rt_sigreturn, and %.1f%% are whole\n%s", all, whole, stacks)
	}
}

func TestAProbedStackBeyondTheCopyHasEachFrameOnce(t *testing.T) {
	t.Parallel()
	need.Root(t)
	program := buildDetours(t)
	stacks := RunSaved(t, 0, "--event", "uprobe:"+program+":probed", "--", program, "probe").Read("stacks")
	if len(regexp.MustCompile(`(?m);main;large(;small)?;probed 1$`).FindAllString(stacks, -1)) != 2 {
		t.Errorf("want main;large;small;probed and main;large;probed, got\n%s", stacks)
	}
}

func TestShortThreadsDoNotTakeTheirParentsSamples(t *testing.T) {
	t.Parallel()
	need.Root(t)
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	Must(t, err)
	var major, minor int
	if _, err := fmt.Sscanf(string(release), "%d.%d", &major, &minor); err != nil || major*100+minor < 612 {
		t.Skip("before Linux 6.12 they do")
	}
	got := RunSaved(t, 0, "--", buildDetours(t), "threads", "200").Read("under/hands_over/samples")
	if samples, _ := strconv.Atoi(strings.TrimSpace(got)); samples < 150 {
		t.Errorf("200 ms at 999 Hz gave %s", got)
	}
}

func TestInATimeNamespace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	_, err := os.Stat("/proc/self/ns/time")
	need.That(t, err == nil, "time namespaces")
	program := buildDetours(t)
	for _, seconds := range []string{"100000", "-5"} {
		cmd := Proffs(t, "run", "--report", "method/leaf/samples", "--", program, "context")
		cmd.Path = need.Program(t, "unshare")
		cmd.Args = append([]string{"unshare", "--fork", "--time", "--monotonic=" + seconds}, cmd.Args...)
		output, err := cmd.CombinedOutput()
		if samples, _ := strconv.Atoi(strings.TrimSpace(string(output))); err != nil || samples < 100 {
			t.Errorf("with the clock moved by %s s: %v, %s; want about 200 samples", seconds, err, output)
		}
	}
}
