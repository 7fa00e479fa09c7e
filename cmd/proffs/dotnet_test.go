package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/proffs/proffs/testdata/need"
)

var shop struct {
	once sync.Once
	path string
	err  error
}

// shopAssembly compiles the workloads for .NET 8, once. Later runtimes run them too.
func shopAssembly(t *testing.T) string {
	dotnet := need.Dotnet(t, "8")
	shop.once.Do(func() {
		shop.path = filepath.Join(sharedDir, "Shop.dll")
		shop.err = need.CompileCSharp(dotnet, shop.path, "Microsoft.AspNetCore.App", WorkloadPath(t, "dotnet/Shop.cs"))
	})
	Must(t, shop.err)
	return shop.path
}

func eachDotnet(t *testing.T, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range need.Dotnets() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// startShop returns once a workload is ready. The sockets that the runtime makes go to a directory of the test's.
func startShop(t *testing.T, version, workload string, variables ...string) *Child {
	need.Root(t)
	cmd := exec.Command(need.Dotnet(t, version), shopAssembly(t), workload)
	cmd.Dir = OpenDir(t)
	cmd.Env = slices.Concat(os.Environ(), []string{"TMPDIR=" + cmd.Dir}, variables)
	child := StartChild(t, cmd)
	child.AwaitOutput("ready\n")
	return child
}

// sampleShop mounts on a process that is running, and stops once it has so many samples under a method.
func sampleShop(t *testing.T, child *Child, method string, samples int64) *Mount {
	m := MountOn(t, child.PID)
	Eventually(t, "it has been sampled", func() bool { return m.Int("under/"+method+"/samples") >= samples })
	m.Ctl("stop")
	return m
}

// wantManagedCodeWhole wants nearly all stacks whole, and nearly all generated and precompiled code named.
func wantManagedCodeWhole(t *testing.T, m *Mount) {
	t.Helper()
	all, cut, unknown := m.Int("samples"), m.Int("under/[truncated]/samples"), int64(0)
	for _, row := range m.Rows("methods").Rows {
		if row.Method == "[unknown]" && !strings.Contains(row.Image, ".so") {
			unknown += row.Samples
		}
	}
	t.Logf("of %d samples, %d are truncated, %d are in managed code with no name, and %d in any code with none",
		all, cut, unknown, m.Int("method/[unknown]/samples"))
	if cut*100 > 3*all || unknown*100 > all {
		t.Errorf("%s\n%s", m.Rows("under/[truncated]/callees"), m.Rows("method/[unknown]/methods"))
	}
}

func TestDotnetSplit(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		for _, workload := range []string{"split", "web"} {
			child := startShop(t, version, workload)
			m := sampleShop(t, child, "Shop.Cart.Turn", 2500)
			child.Kill()
			wantSplit(t, m.Rows("under/Shop.Cart.Turn/methods"), "Shop.Cart.Total", "Shop.Cart.Item`1.計算")
			wantManagedCodeWhole(t, m)
			status := m.Status(fmt.Sprintf("jit/%d/status", child.PID))
			if status["source"] != "dotnet" || !strings.HasPrefix(status["version"], version+".") || status["regions"] == "0" {
				t.Errorf("status: %v", status)
			}
			m.Unmount()
		}
	})
}

// Without tiers, the libraries stay in their ReadyToRun code.
func TestDotnetStacksAreTrue(t *testing.T) {
	callerOf := map[string]string{
		"Shop.Shapes.Turn": "Shop.Program.Main", "Shop.Square.Area": "Shop.Shapes.Dispatch", "Shop.Strip.Area": "Shop.Shapes.Dispatch",
		"Shop.Shapes.Dispatch": "Shop.Shapes.Turn", "Shop.Shapes.Library": "Shop.Shapes.Turn", "Shop.Shapes.Allocates": "Shop.Shapes.Turn",
		"Shop.Shapes.OnTheStack": "Shop.Shapes.Turn", "expression": "Shop.Shapes.Turn", "Shop.Shapes.UnderExpression": "expression",
	}
	eachDotnet(t, func(t *testing.T, version string) {
		for _, tiers := range []string{"1", "0"} {
			child := startShop(t, version, "shapes", "DOTNET_TieredCompilation="+tiers)
			m := sampleShop(t, child, "Shop.Shapes.Turn", 3000)
			child.Kill()
			wantManagedCodeWhole(t, m)
			stacks := m.Read("stacks")
			for line := range strings.Lines(stacks) {
				frames := strings.Split(line[:strings.LastIndexByte(line, ' ')], ";")
				for i, frame := range frames[1:] {
					if want, listed := callerOf[frame]; listed && frames[i] != want && frames[i] != "[unknown]" && frames[i] != "[truncated]" {
						t.Errorf("%s is called by %s: %s", frame, frames[i], line)
					}
				}
			}
			for _, part := range []string{";Shop.Shapes.Library;", ";System.Text.Json.", ";expression;", "Shop.Shapes.Catches;Shop.Cart.Total"} {
				if !strings.Contains(stacks, part) {
					t.Errorf("no stack has %s", part)
				}
			}
			if own := m.Rows("under/Shop.Shapes.Library/own/methods"); !strings.HasPrefix(own.Top().Method, "Shop.") {
				t.Errorf("own methods:\n%s", own)
			}
			m.Unmount()
		}
	})
}

// The runtime's perf map is an independent record of what it has compiled, generic methods of other assemblies included.
func TestDotnetNamesAgreeWithItsPerfMap(t *testing.T) {
	line, arguments := regexp.MustCompile(`(?m)^(?:0x)?([0-9a-fA-F]+) \w+ .*? \[[\w.]+\] (\S+)::([^(]+)\(`), regexp.MustCompile(`\[.*\]`)
	eachDotnet(t, func(t *testing.T, version string) {
		child := startShop(t, version, "shapes", "DOTNET_PerfMapEnabled=3", "DOTNET_ReadyToRun=0", "DOTNET_TieredCompilation=0")
		removeJITFiles(t, child.PID)
		m := sampleShop(t, child, "Shop.Shapes.Library", 200)
		perfMap, err := os.ReadFile(fmt.Sprintf("/tmp/perf-%d.map", child.PID))
		Must(t, err)
		truth := map[string]string{}
		for _, parts := range line.FindAllStringSubmatch(string(perfMap), -1) {
			name := strings.ReplaceAll(arguments.ReplaceAllString(parts[2], ""), "+", ".") + "." + parts[3]
			truth[strings.TrimLeft(strings.ToLower(parts[1]), "0")] = strings.TrimPrefix(name, "dynamicClass.")
		}
		compared := 0
		for row := range strings.Lines(m.Read(fmt.Sprintf("jit/%d/code", child.PID))) {
			cells := strings.Fields(row)
			for _, cell := range cells {
				if want, known := truth[strings.TrimLeft(cell, "0x")]; known {
					if compared++; cells[len(cells)-1] != want {
						t.Errorf("want %s: %s", want, row)
					}
				}
			}
		}
		if t.Logf("%d methods were compared", compared); compared < 30 {
			t.Error("want 30")
		}
	})
}

func TestDotnetMethodsThatAreFreedGetNoWrongName(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		child := startShop(t, version, "churn")
		m := sampleShop(t, child, "Shop.Cart.Total", 3000)
		p, err := pprof.ParseData([]byte(m.Read("under/Shop.Cart.Total/pprof")))
		Must(t, err)
		jobs := map[string]bool{}
		for _, sample := range p.Sample {
			thread := strings.Join(sample.Label["thread"], "")
			for _, location := range sample.Location {
				if method := location.Line[0].Function.Name; strings.HasPrefix(method, "Job") {
					if jobs[method] = true; method != thread && strings.HasPrefix(thread, "Job") {
						t.Errorf("%d samples of %s are in %s", sample.Value[0], thread, method)
					}
				}
			}
		}
		reused := m.Status(fmt.Sprintf("jit/%d/status", child.PID))["reused"]
		if t.Logf("%d jobs have names; %s addresses were reused", len(jobs), reused); len(jobs) < 5 || reused == "0" {
			t.Error("want 5, with reuse")
		}
	})
}
