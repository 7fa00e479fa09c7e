// Package spinner gives tests a busy process to sample with real perf events.
package spinner

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/testdata/need"
)

// Start runs a shell in a loop until the test ends, and returns the options of a counter for it.
func Start(t testing.TB) []string {
	return []string{"hz=999", Run(t, "sh", "-c", "while :; do :; done")}
}

// Run runs a program until the test ends, and returns its option pid=.
func Run(t testing.TB, program string, args ...string) string {
	need.Root(t)
	cmd := exec.CommandContext(t.Context(), program, args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return fmt.Sprint("pid=", cmd.Process.Pid)
}

// Define returns a cpu-clock counter with options that include pid=.
func Define(options ...string) sampler.Definition {
	clock := Must(event.Host().Parse("cpu-clock"))
	parsed := Must(option.New(clock.Kind, options))
	return sampler.Definition{Event: clock, Options: parsed, Roots: procs.NewFamily([]procs.Root{Must(procs.FindRoot(parsed.PIDs[0]))})}
}

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Until polls for a condition. Its limit only keeps a broken test from hanging.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
