package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The first build is overwritten by the second, and that is deleted while it runs.
func TestProgramsWhoseTablesOutgrowMemory(t *testing.T) {
	t.Parallel()
	dir := OpenDir(t)
	program, second := dir+"/program", dir+"/second"
	generator := BuildWorkload(t, "go", "native/manyfuncs/main.go")
	if output, err := exec.Command(generator, "-functions", "100000", program, second).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	workload := hold(t, "sh", "-ec", `echo ready; read go; "$0" 0.5; echo ran; read go; cat "$1" >"$0"; "$0" 1 & echo started; read go; rm "$0"; wait`, program, second)
	m := MountWith(t, Setup{PIDs: []int{workload.PID}, Options: "hz = 999", Config: "memory = '64M'", Env: []string{"TMPDIR=" + dir}})
	workload.step("ran")
	Eventually(t, "the first build has names", func() bool { return strings.Contains(m.Read("methods"), "build000::") })
	workload.step("started")
	Eventually(t, "the second build has names", func() bool { return strings.Contains(m.Read("methods"), "build001::") })
	workload.step("")
	workload.finish()

	stacks := m.Read("stacks")
	for build, percent := range []float64{25, 50} {
		if got := stackShare(t, stacks, fmt.Sprintf(`^_start;.*;main;build00%d::storage::Transaction::called_`, build)); got < percent {
			t.Errorf("build %d has %.0f%% of the samples under its callers\n%s", build, got, m.Read("images"))
		}
	}
	if wrong := regexp.MustCompile(`\S*never_\d+`).FindString(stacks); wrong != "" {
		t.Errorf("%s has samples", wrong)
	}
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", m.Daemon.PID))
	Must(t, err)
	var open []string
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, dir+"/") { // it may have been closed since
			open = append(open, filepath.Base(target))
		}
	}
	if !regexp.MustCompile(`^\[proffs-tables-\d+ \(deleted\)\]$`).MatchString(fmt.Sprint(open)) {
		t.Errorf("the daemon has %q open, want only its tables", open)
	}
}
