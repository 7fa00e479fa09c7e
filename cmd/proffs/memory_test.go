package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func TestAJITTooLargeForMemoryCostsOnlyItsOwnNames(t *testing.T) {
	t.Parallel()
	script := `console.log("ready"); require("fs").readSync(0, Buffer.alloc(1))
		function hot() { for (let n = 0; ; ) for (let i = 0; i < 1e6; i++) n = (n + i) % 7 }
		hot()`
	node := need.Program(t, "node")
	large, small := hold(t, node, "-e", script), hold(t, node, "--perf-basic-prof", "--no-logfile-per-isolate", "--logfile=/dev/null", "-e", script)
	mapOf := func(h held) string { return fmt.Sprintf("/tmp/perf-%d.map", h.PID) }
	t.Cleanup(func() { _, _ = os.Remove(mapOf(large)), os.Remove(mapOf(small)) })
	file, err := os.Create(mapOf(large))
	Must(t, err)
	lines := bufio.NewWriter(file)
	for i := range 200_000 {
		fmt.Fprintf(lines, "%x 10 generated_function_number_%d\n", 0x1000+16*i, i)
	}
	Must(t, lines.Flush())
	Must(t, file.Close())

	m := MountWith(t, Setup{PIDs: []int{large.PID, small.PID}, Config: "memory = '48M'"})
	Must(t, large.input.Close())
	Must(t, small.input.Close())
	methods := func(h held) Table { return m.Rows(fmt.Sprintf("process/%d/methods", h.PID)) }
	Eventually(t, "a note says that the large map was given up", func() bool {
		return strings.Contains(strings.Join(methods(large).Notes, " "), "raise the setting memory")
	})
	if status := m.Status(fmt.Sprintf("jit/%d/status", large.PID)); !strings.Contains(status["problem"], "memory") {
		t.Errorf("want the cause in %v", status)
	}
	m.Ctl("reset")
	Eventually(t, "the other has samples", func() bool { return m.Int(fmt.Sprintf("process/%d/samples", small.PID)) > 20 })
	if TotalShare(methods(small), "hot") == 0 {
		t.Errorf("want the other runtime named\n%s", methods(small))
	}

	// As the note advises.
	m.Ctl("set memory=1G")
	Eventually(t, "the large map is read", func() bool {
		m.Ctl("set jit=off")
		methods(large)
		m.Ctl("set jit=on")
		methods(large)
		return strings.Contains(m.Read(fmt.Sprintf("jit/%d/code", large.PID)), "generated_function_number_")
	})
}

func TestRingsLargerThanMemoryAreRefused(t *testing.T) {
	t.Parallel()
	m := MountOn(t, hold(t, "sh", "-c", "echo ready; read go").PID)
	if err := m.Try("counters/default/ctl", "set ring=1G"); err == nil || !strings.Contains(err.Error(), "setting memory") {
		t.Errorf("got %v", err)
	}
}
