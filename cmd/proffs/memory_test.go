package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAJITTooLargeForMemoryCostsOnlyItsOwnNames(t *testing.T) {
	script := `console.log("ready"); require("fs").readSync(0, Buffer.alloc(1))
		function hot() { let n = 0; while (process.cpuUsage().user < 6e5) for (let i = 0; i < 1e6; i++) n += i % 7; return n }
		hot()`
	node := NeedProgram(t, "node")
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
	status := fmt.Sprintf("jit/%d/status", large.PID)
	Eventually(t, "the large map is given up", func() bool { return strings.Contains(m.Status(status)["problem"], "memory") })
	large.finish()
	small.finish()
	if methods := m.Rows(fmt.Sprintf("process/%d/methods", large.PID)); !strings.Contains(strings.Join(methods.Notes, " "), "raise the setting memory") {
		t.Errorf("want a note on memory\n%s", methods)
	}
	if methods := m.Rows(fmt.Sprintf("process/%d/methods", small.PID)); TotalShare(methods, "hot") < 50 {
		t.Errorf("want the other runtime named\n%s", methods)
	}
}
