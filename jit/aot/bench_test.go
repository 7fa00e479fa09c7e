package aot_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/aot"
	"github.com/proffs/proffs/testdata/leyden"
)

const loadOnly = "PROFFS_AOT_LOAD_ONLY"

// TestMain lets the benchmark load a map in a process that does nothing else, as grep has one.
func TestMain(m *testing.M) {
	path := os.Getenv(loadOnly)
	if path == "" {
		os.Exit(m.Run())
	}
	_, err := aot.Load(path, aot.Options{})
	if err == nil {
		var status []byte
		status, err = os.ReadFile("/proc/self/status")
		os.Stdout.Write(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// BenchmarkLoad sets the load of a real map of over 300 MB, or of $PROFFS_AOT_MAP, beside grep -c @@ on it. They take
// turns, with the file in the page cache, and the times are medians. The targets are 5 times grep, and 150 MB.
func BenchmarkLoad(b *testing.B) {
	path := os.Getenv("PROFFS_AOT_MAP")
	if path == "" {
		leyden.Require(b)
		dir := b.TempDir()
		path = filepath.Join(dir, "large.map")
		must(b, leyden.Build(dir))
		must(b, leyden.Train(dir, leyden.Log("trace", path), "shop.Large", "9000"))
	}
	info, err := os.Stat(path)
	must(b, err)
	timed := func(variable string, args ...string) (float64, []byte) {
		command := exec.Command(args[0], args[1:]...)
		command.Env, command.Stderr = append(os.Environ(), variable), os.Stderr
		start := time.Now()
		output, err := command.Output()
		must(b, err)
		return time.Since(start).Seconds() * 1000, output
	}
	var loads, greps []float64
	peakKiB := 0
	for b.Loop() {
		elapsed, _ := timed("LC_ALL=C", "grep", "-c", "@@", path) // its fastest locale
		greps = append(greps, elapsed)
		elapsed, status := timed(loadOnly+"="+path, os.Args[0])
		loads = append(loads, elapsed)
		kiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		must(b, err)
		peakKiB = max(peakKiB, kiB)
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e6, "map-MB")
	b.ReportMetric(median(loads), "load-ms")
	b.ReportMetric(median(greps), "grep-ms")
	b.ReportMetric(median(loads)/median(greps), "times-grep")
	b.ReportMetric(float64(peakKiB)*1024/1e6, "peak-MB")
}
