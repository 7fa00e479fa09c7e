package main

import (
	"fmt"
	"math"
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

const hostModel = "sdk/*/Microsoft.NET.HostModel.dll" // which makes single files

// inSDK returns the file of .NET 8 that matches a pattern.
func inSDK(t *testing.T, pattern string) string {
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(need.Dotnet(t, "8")), pattern))
	need.That(t, len(files) > 0, pattern+" of .NET 8")
	return files[0]
}

// shopAssembly compiles the workloads for .NET 8, once. Later runtimes run them too.
func shopAssembly(t *testing.T) string {
	dotnet, bundler := need.Dotnet(t, "8"), inSDK(t, hostModel)
	shop.once.Do(func() {
		shop.path = filepath.Join(sharedDir, "Shop.dll")
		shop.err = need.CompileCSharp(dotnet, shop.path, "Microsoft.AspNetCore.App", "-r:"+bundler, WorkloadPath(t, "dotnet/Shop.cs"))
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
	return startDotnet(t, exec.Command(need.Dotnet(t, version), shopAssembly(t), workload), variables...)
}

func startDotnet(t *testing.T, cmd *exec.Cmd, variables ...string) *Child {
	need.Root(t)
	cmd.Dir = OpenDir(t)
	cmd.Env = slices.Concat(os.Environ(), []string{"TMPDIR=" + cmd.Dir}, variables)
	child := StartChild(t, cmd)
	child.AwaitOutput("ready\n")
	return child
}

// sampleShop mounts on a process that is running, and stops once it has so many samples under a method.
func sampleShop(t *testing.T, child *Child, method string, samples int64) *Mount {
	m := MountOn(t, child.PID)
	await := func(samples int64) {
		Eventually(t, "it has been sampled", func() bool { return m.Int("under/"+method+"/samples") >= samples })
	}
	await(samples / 20)
	m.Ctl("reset") // code that may be freed has no name in its first batch, whose size depends on the machine's load
	await(samples)
	m.Ctl("stop")
	return m
}

// wantManagedCodeWhole wants nearly all stacks whole, and nearly all generated and precompiled code named.
func wantManagedCodeWhole(t *testing.T, m *Mount) {
	t.Helper()
	all, cut, unknown := m.Int("samples"), m.Int("under/[truncated]/samples"), int64(0)
	for _, row := range m.Rows("methods").Rows {
		if row.Method == "[unknown]" && (strings.HasPrefix(row.Image, "[") || strings.HasSuffix(row.Image, ".dll")) {
			unknown += row.Samples
		}
	}
	t.Logf("of %d samples, %d are truncated, %d are in managed code with no name, and %d in any code with none",
		all, cut, unknown, m.Int("method/[unknown]/samples"))
	if cut*100 > 3*all || unknown*100 > all {
		t.Errorf("%s\n%s", m.Rows("under/[truncated]/callees"), m.Rows("method/[unknown]/methods"))
	}
}

// wantTurnSplit wants 70 to 30 within five standard deviations and a point, for the two loops' other differences.
func wantTurnSplit(t *testing.T, m *Mount) {
	t.Helper()
	larger, smaller := float64(m.Int("under/Shop.Cart.Total/samples")), float64(m.Int("under/Shop.Cart.Item`1.計算/samples"))
	share, margin := 100*larger/(larger+smaller), 1+500*math.Sqrt(0.7*0.3/(larger+smaller))
	if t.Logf("Total has %.1f%% of the split", share); !(math.Abs(share-70) <= margin) {
		t.Errorf("want 70 within %.1f:\n%s", margin, m.Rows("methods"))
	}
}

// wantHotLine wants most of the samples of Total on the line of its loop.
func wantHotLine(t *testing.T, m *Mount) {
	t.Helper()
	source := WorkloadPath(t, "dotnet/Shop.cs")
	text, err := os.ReadFile(source)
	Must(t, err)
	before, _, _ := strings.Cut(string(text), "// hot")
	if lines := m.Rows("method/Shop.Cart.Total/lines"); lines.Top().Line != fmt.Sprintf("%s:%d", source, 1+strings.Count(before, "\n")) {
		t.Errorf("the loop's line is not the busiest:\n%s", lines)
	}
}

func TestDotnetSplit(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		for _, workload := range []string{"split", "web"} {
			child := startShop(t, version, workload)
			m := sampleShop(t, child, "Shop.Cart.Turn", 2500)
			child.Kill()
			wantTurnSplit(t, m)
			wantHotLine(t, m)
			wantManagedCodeWhole(t, m)
			status := m.Status(fmt.Sprintf("jit/%d/status", child.PID))
			if status["source"] != "dotnet" || !strings.HasPrefix(status["version"], version+".") || status["regions"] == "0" {
				t.Errorf("status: %v", status)
			}
			m.Unmount()
		}
	})
}

// The server has been busy for long enough that its compiler is at rest.
func TestDotnetWarmServer(t *testing.T) {
	if os.Getenv("PROFFS_TEST_ALL") == "" {
		t.Skip("it is long; `make test-all` runs it")
	}
	eachDotnet(t, func(t *testing.T, version string) {
		child := startShop(t, version, "warm-web")
		m := sampleShop(t, child, "Shop.Cart.Turn", 5000)
		child.Kill()
		wantTurnSplit(t, m)
		wantManagedCodeWhole(t, m)
		t.Logf("code with no name, and its callers:\n%s\n%s", m.Rows("method/[unknown]/images"), m.Rows("method/[unknown]/callers"))
	})
}

// The runtime is linked into the program, and the ReadyToRun code of its libraries is mapped from there too.
func TestDotnetSingleFile(t *testing.T) {
	t.Parallel()
	host := inSDK(t, "packs/*/*/runtimes/*/native/singlefilehost")
	bundle := exec.Command(need.Dotnet(t, "8"), shopAssembly(t), "bundle", inSDK(t, hostModel), host)
	bundle.Dir = OpenDir(t)
	if output, err := bundle.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	child := startDotnet(t, exec.Command(filepath.Join(bundle.Dir, "Shop"), "shapes"), "DOTNET_TieredCompilation=0")
	m := sampleShop(t, child, "Shop.Cart.Total", 300)
	wantHotLine(t, m)
	wantManagedCodeWhole(t, m)
	if stacks := m.Read("under/Shop.Program.Main/stacks"); !strings.Contains(stacks, ";System.Text.Json.") {
		t.Errorf("no stack leads from Main into the libraries:\n%s", stacks)
	}
	if status := m.Status(fmt.Sprintf("jit/%d/status", child.PID)); status["source"] != "dotnet" || status["version"] != "8" {
		t.Errorf("status: %v", status)
	}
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

// wantNamesOfTheirThreads checks the methods with a prefix, each of which runs only on a thread that is named as its end. It
// returns how many of them have been named.
func wantNamesOfTheirThreads(t *testing.T, m *Mount, methods, threads string) int {
	p, err := pprof.ParseData([]byte(m.Read("under/Shop.Cart.Total/pprof")))
	Must(t, err)
	named := map[string]bool{}
	for _, sample := range p.Sample {
		thread := strings.Join(sample.Label["thread"], "")
		for _, location := range sample.Location {
			if method := location.Line[0].Function.Name; strings.HasPrefix(method, methods) {
				if named[method] = true; strings.HasPrefix(thread, threads) && !strings.HasSuffix(method, thread) {
					t.Errorf("%d samples of %s are in %s", sample.Value[0], thread, method)
				}
			}
		}
	}
	return len(named)
}

// Code that may be freed is named only if it is seen twice, and a read has the daemon look. So this reads until it has
// names to check, however slow the machine.
func TestDotnetCodeThatIsFreedGetsNoWrongName(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		for _, c := range []struct {
			workload, methods, threads string
			named                      int
		}{{"churn", "Job", "Job", 5}, {"plugins", "Shop.Plugin.", "Run", 2}} {
			child := startShop(t, version, c.workload)
			m := MountOn(t, child.PID)
			Eventually(t, "freed code has names", func() bool {
				return t.Failed() || m.Int("under/Shop.Cart.Total/samples") >= 2000 &&
					wantNamesOfTheirThreads(t, m, c.methods, c.threads) >= c.named &&
					(c.workload != "churn" || m.Status(fmt.Sprintf("jit/%d/status", child.PID))["reused"] != "0")
			})
			child.Kill()
			m.Unmount()
		}
	})
}
