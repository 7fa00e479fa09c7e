// Command bench measures what proffs costs, beside perf where perf can do the same job. Run it as root from the top of
// the tree, as `make bench` does. Its arguments choose scenarios; with none, all but soak run.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"
)

const (
	workloads       = "testdata/workloads/"
	scratchVariable = "PROFFS_BENCH_DIR"
)

type scenario struct {
	name string
	run  func(*bench)
}

// daemonScenarios measure a proffs binary.
func daemonScenarios() []scenario {
	return []scenario{
		{"methods", compareMethods}, {"stacks", compareStacks}, {"whole", wholeStacks}, {"slowdown", slowdown},
		{"idle", idle}, {"busy", busy}, {"javac", javac}, {"runtimes", runtimes}, {"interrupt", interrupt}, {"flood", flood},
		{"mappings", manyMappings},
		{"keeping", keeping}, {"malloc", mallocCost}, {"alloc", allocSlowdown}, {"leak", leak}, {"servers", heapOfServers}, {"top", top},
		{"builds", largeBuilds},
		{"soak", soak},
	}
}

// packageScenarios measure the code of this tree.
func packageScenarios() []scenario {
	return []scenario{
		{"tables", goBenchmark("./fs/internal/tree", "FirstRead", "3x")},
		{"again", goBenchmark("./fs/internal/tree", "SecondRead", "5x")},
		{"large", goBenchmark("./fs/internal/tree", "LargeRead", "3x")},
		{"cpus", goBenchmark("./collector/internal/sampler/rings", "ManyCPUs", "5x")},
		{"month", goBenchmark("./collector/internal/engine", "Month", "1x")},
		{"week", week},
		{"flame", goBenchmark("./fs/internal/flame", "Graph", "5x")},
	}
}

// bench holds what the scenarios share.
type bench struct {
	dir      string // for temporary files
	proffs   string
	steady   string // the binary of steady.c
	withPerf bool
	short    bool
	soak     soakFlags
	out      *tabwriter.Writer
}

func (b *bench) row(format string, args ...any) { fmt.Fprintf(b.out, format+"\n", args...) }

// scaled returns a duration or an amount of work, cut down under -short.
func scaled[T ~int | ~int64](b *bench, full T) T {
	if b.short {
		return max(full/30, 1)
	}
	return full
}

func main() {
	log.SetFlags(0)
	b := &bench{dir: os.Getenv(scratchVariable)}
	flag.StringVar(&b.proffs, "proffs", "", "measure this `binary` instead of building one; tables, again, large, flame, cpus, month and week cannot use it")
	flag.BoolVar(&b.withPerf, "perf", true, "measure perf too; turn it off to compare two builds of proffs")
	flag.BoolVar(&b.short, "short", false, "use tiny workloads, only to check that the scenarios work; no effect on tables, again, large, flame, cpus, month and week")
	flag.DurationVar(&b.soak.length, "soak", 30*time.Minute, "how long soak runs")
	flag.IntVar(&b.soak.hz, "soak-hz", 99, "the `rate` at which soak samples; a higher one fills memory sooner")
	flag.StringVar(&b.soak.inputs, "soak-inputs", "", "keep the large inputs of soak in this `directory`, for the next run")
	flag.Func("soak-memory", "run soak at this many `MiB` of memory, in place of 64 and 256; may be repeated", func(text string) error {
		setting, err := strconv.Atoi(text)
		b.soak.settings = append(b.soak.settings, setting)
		return err
	})
	flag.Parse()
	if b.soak.settings == nil {
		b.soak.settings = []int{64, 256}
	}
	available := daemonScenarios()
	if b.proffs == "" {
		available = append(available, packageScenarios()...)
	}
	chosen := choose(available, flag.Args())
	if os.Getpid() != 1 {
		rerunInNamespaces(b.soak.settings)
		return
	}
	b.build()
	for _, s := range chosen {
		fmt.Printf("\n== %s\n", s.name)
		b.out = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		s.run(b)
		check(b.out.Flush())
	}
}

func choose(available []scenario, names []string) (chosen []scenario) {
	if len(names) == 0 {
		return slices.DeleteFunc(available, func(s scenario) bool { return s.name == "soak" }) // it takes half an hour
	}
	var known []string
	for _, s := range available {
		known = append(known, s.name)
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			check(fmt.Errorf("no scenario %q; after these flags, choose from: %s", name, strings.Join(known, " ")))
		}
		chosen = append(chosen, available[i])
	}
	return chosen
}

func (b *bench) build() {
	if b.proffs == "" {
		b.proffs = filepath.Join(b.dir, "proffs")
		run("env", "CGO_ENABLED=0", "go", "build", "-o", b.proffs, "./cmd/proffs")
	}
	// Pages that have just been written are mapped 2 MiB at a time, used or not. Those of an installed program, such as perf,
	// have been read from disk.
	uncache(b.proffs)
	run(b.proffs, "version")
	b.steady = filepath.Join(b.dir, "steady")
	run("gcc", "-O2", "-o", b.steady, workloads+"native/steady.c")
}

// uncache drops a file from the page cache.
func uncache(path string) {
	file := must(os.Open(path))
	defer file.Close()
	check(file.Sync())
	check(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// rerunInNamespaces runs this program again as PID 1 of new PID and mount namespaces, so that the kernel removes its
// processes and mounts however it ends.
func rerunInNamespaces(settings []int) {
	scratch := must(os.MkdirTemp("", "proffs-bench-"))
	cmd := exec.Command("unshare", append([]string{"--pid", "--fork", "--kill-child", "--mount-proc", must(os.Executable())}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), scratchVariable+"="+scratch)
	err := cmd.Run()
	for _, memory := range settings {
		memoryCgroupOf(scratch, memory).remove()
	}
	check(os.RemoveAll(scratch))
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
