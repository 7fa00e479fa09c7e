package collector_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
)

// Profile one command, and print its hottest methods. The kernel must allow this user perf events.
func ExampleCollector_Launch() {
	c, err := collector.Open(collector.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	command := exec.Command("sha256sum", "/usr/bin/bash")
	if err := c.Launch("cpu-clock", []string{"hz=999"}, command.Start); err != nil {
		log.Print(err)
		return
	}
	if err := command.Wait(); err != nil {
		log.Print(err)
	}
	c.AwaitNames()
	if profile, err := c.ProfileFor("default", collector.Methods); err == nil && c.HasSamples() {
		for _, row := range profile.View.Methods() {
			fmt.Println(row.Samples, row.Method)
		}
	}
}

// Run counters as the file ctl does, and save them as a session.
func ExampleCollector() {
	c, err := collector.Open(collector.Config{SessionDir: "/var/lib/proffs", Settings: []string{"memory=128M"}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	me := collector.Caller{UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), PID: int32(os.Getpid())}
	for _, command := range []func() error{
		c.SweepProbes,
		func() error { return c.NewDefault(false) },
		func() error { return c.New(me, "faults", "page-faults", []string{"paused"}) },
		func() error { return c.SetOptions(me, "faults", []string{"period=100"}) },
		func() error { return c.SetSettings([]string{"history=10m"}) },
		func() error { return c.Start("faults") },
		func() error { return c.Stop() },
		func() error { return c.Save("monday", true) },
		func() error { return c.Reset() },
		func() error { return c.Delete("faults") },
		func() error { return c.Sessions().Delete("sunday") },
	} {
		if err := command(); err != nil {
			log.Print(err)
			return
		}
	}
	fmt.Println(c.Counters(), c.Settings(), c.Memory(), c.SessionDir(), c.DebugDirs(), len(c.Events()))
	fmt.Println(c.Sessions().List())
}

func ExampleIsTracepoint() {
	listed := collector.Field{Key: "tracepoint", Value: "sched:sched_switch"} // as Collector.Events gives it
	fmt.Println(collector.IsTracepoint(listed))
	// Output: true
}

func ExampleSamplesEveryOccurrence() {
	fmt.Println(collector.SamplesEveryOccurrence("wait"), collector.SamplesEveryOccurrence("cpu-clock"))
	// Output: true false
}

// Push all samples to an OpenTelemetry receiver.
func ExampleCollector_StartExport() {
	c, err := collector.Open(collector.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close() // which sends the last samples
	if err = c.StartExport(collector.Export{URL: "http://localhost:4318", Interval: "1m"}); err == nil {
		err = c.NewDefault(false)
	}
	fmt.Println(c.ExportStatus(), err)
}

// List the generated code of each process that has a runtime.
func ExampleCollector_JIT() {
	c, err := collector.Open(collector.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if err := c.NewDefault(false); err != nil {
		log.Print(err)
		return
	}
	for _, owner := range c.JITs() {
		process, _ := c.Process(owner.PID)
		runtime, _ := c.JIT(owner.PID)
		fmt.Println(process.Name, runtime.Status, len(runtime.Loads))
		for _, code := range runtime.Code {
			fmt.Println(code.Samples, code.Tier, code.Method)
		}
	}
}

// Saved sessions need no privilege and no collector.
func ExampleSessions() {
	sessions := collector.OpenSessions("../testdata/sessions")
	session, err := sessions.Open("v1")
	if err != nil {
		log.Fatal(err)
	}
	for _, profile := range session.Profiles {
		fmt.Println(profile.Name, profile.Event, profile.Unit, profile.View.Summary().Samples)
	}
	fmt.Println(sessions.Has("v1"), refusal.CauseOf(sessions.CheckName("v1", false)) == refusal.Exists)
	// Output:
	// default cpu-clock nanoseconds 22
	// faults page-faults events 0
	// true true
}

func ExampleOptions() {
	for _, usage := range append(collector.Options(), collector.Settings()...) {
		if strings.HasPrefix(usage.Name, "h") {
			fmt.Println(usage.Syntax+":", usage.Help)
		}
	}
	// Output:
	// hz=N: samples a second
	// history=1h: how long samples keep their time
}

func ExampleCaller_Open() {
	me := collector.Caller{UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), PID: int32(os.Getpid())}
	if _, err := me.Open("/no/such/file"); err != nil {
		fmt.Println(refusal.CauseOf(err) == refusal.NotFound)
	}
	// Output: true
}
