package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// usePrivateAllocators mounts copies over the system's, in this program's own namespace, so that only those get probes.
func (b *bench) usePrivateAllocators() (mallocs string) {
	mallocs = filepath.Join(b.dir, "mallocs")
	if _, err := os.Stat(mallocs); err == nil {
		return mallocs
	}
	files := must(filepath.Glob("/usr/lib/jvm/java-17-*/lib/server/libjvm.so"))
	for _, name := range []string{"libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"} {
		files = append(files, strings.TrimSpace(string(must(exec.Command("gcc", "-print-file-name="+name).Output()))))
	}
	for _, file := range files {
		private := filepath.Join(b.dir, filepath.Base(file))
		run("cp", "-L", file, private)
		check(syscall.Mount(private, file, "", syscall.MS_BIND, ""))
	}
	run("gcc", "-O2", "-w", "-o", mallocs, workloads+"allocators/mallocs.c")
	return mallocs
}

// probed is a job that has run under a counter.
type probed struct {
	*job
	daemonCPU time.Duration
	status    string
	value     float64
}

// runProbed runs a job under a counter, given as to new but for its name and target.
func (b *bench) runProbed(j *job, counter string) probed {
	d := b.mount(defaultCounter("paused = true", "pid = "+j.pid()))
	defer d.unmount()
	d.ctl(fmt.Sprintf("new memory %s pid=%s for=1h", counter, j.pid()))
	before := d.cpu()
	j.run()
	return probed{j, d.cpu() - before, d.read("counters/memory/status"), d.number("counters/memory/value")}
}

func (p probed) statusOf(key string) string {
	_, rest, _ := strings.Cut(p.status, "\n"+key+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (p probed) summary() string {
	if p.statusOf("stop_reason") != "" {
		return "stopped itself, at overhead_pct " + p.statusOf("overhead_pct")
	}
	watched := must(strconv.ParseFloat(p.statusOf("time_running"), 64)) / must(strconv.ParseFloat(p.statusOf("time_enabled"), 64))
	return fmt.Sprintf("overhead_pct %s, watched %.0f%% of the time", p.statusOf("overhead_pct"), 100*watched)
}

// result returns the number that mallocs.c has printed.
func (j *job) result() float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(`done (\d+)`).FindStringSubmatch(j.output.String())[1], 64))
}

// loadedJob is paused within mallocs.c, which would otherwise be done before its libraries have their probes.
func loadedJob(script string) *job {
	j := pausedJob(script)
	must(fmt.Fprintln(j.stdin))
	time.Sleep(100 * time.Millisecond)
	return j
}

func ran(script string) *job {
	j := pausedJob(script)
	j.run()
	return j
}

func (b *bench) heaptrack(flags string) string {
	return fmt.Sprintf("heaptrack %s -o %s/heaptrack ", flags, b.dir)
}

// mallocCost measures a malloc and its free in a loop, against one hit of a probe that only counts.
func mallocCost(b *bench) {
	thousands := scaled(b, 300)
	loop := fmt.Sprint(b.usePrivateAllocators(), " loop ", thousands)
	each := func(run func() *job) float64 {
		var times []float64
		for range 3 {
			times = append(times, run().result()/float64(thousands)/1e6)
		}
		return median(times)
	}
	under := func(script, counter string) float64 {
		return each(func() *job { return b.runProbed(loadedJob(script), counter).job })
	}
	bare := each(func() *job { return ran("exec " + loop) })
	libc := filepath.Join(b.dir, "libc.so.6")
	hit := under("exec "+loop, "uprobe:"+libc+":free count-only") - bare
	b.row("no probe\t%.2f µs", bare)
	b.row("one cheap hit\t+%.2f µs", hit)
	for _, library := range []string{"libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"} {
		script := fmt.Sprintf("LD_PRELOAD=%s exec %s", library, loop)
		alloc, heap := under(script, "alloc max-overhead=100")-bare, under(script, "heap max-overhead=100")-bare
		b.row("%s\talloc +%.2f µs\theap +%.2f µs\t%.1f cheap hits", library, alloc, heap, heap/hit)
	}
	news := filepath.Join(b.dir, "news")
	run("g++", "-O2", "-w", "-o", news, workloads+"allocators/news.cc", "-l:libtcmalloc_minimal.so.4")
	b.row("tcmalloc's new and delete\t\theap +%.2f µs", under(fmt.Sprint("exec ", news, " 0 ", thousands), "heap max-overhead=100")-bare)
	b.row("heaptrack\t+%.2f µs", each(func() *job { return ran(b.heaptrack("--raw") + loop) })-bare)
}

// allocSlowdown compares programs under alloc with an unprobed copy on the same CPU, as slowdown does.
func allocSlowdown(b *bench) {
	mallocs := b.usePrivateAllocators()
	for _, p := range []struct {
		name, command string
		rounds        int
		bytes         float64
	}{
		{"javac", fmt.Sprintf("javac -encoding UTF-8 -d $(mktemp -dp %s) %s*/*.java", b.dir, workloads), scaled(b, 5), 0},
		{"a tight malloc loop", fmt.Sprint(mallocs, " loop ", scaled(b, 600_000)), 1, float64(scaled(b, 600_000)) * 1e5},
		{"a malloc for each microsecond of work", fmt.Sprint(mallocs, " work ", scaled(b, 6000)), 1, float64(scaled(b, 6000)) * 1e6},
	} {
		var percent []float64
		var last probed
		for range p.rounds {
			j := pausedJob("exec taskset -c 0 " + p.command)
			j.control = pausedJob("exec taskset -c 0 " + p.command)
			last = b.runProbed(j, "alloc")
			percent = append(percent, 100*(float64(j.cpu)/float64(j.control.cpu)-1))
		}
		estimate := fmt.Sprintf("%.0f MB", last.value/1e6)
		if p.bytes != 0 {
			estimate = fmt.Sprintf("%.0f%% of the true bytes", 100*last.value/p.bytes)
		}
		b.row("%s\t%+.1f%%\tfrom %+.1f%% to %+.1f%%\t%s\t%s", p.name, median(percent), slices.Min(percent), slices.Max(percent), estimate, last.summary())
	}
}

// leak has heap at its defaults, and heaptrack, each watch a program that leaks for a minute.
func leak(b *bench) {
	command := fmt.Sprint(b.usePrivateAllocators(), " leak ", scaled(b, 60))
	theirs, ours := pausedJob(b.heaptrack("")+command), exec.Command(b.proffs, "run", "--event", "heap", "--save", "leak", "--session-dir", b.sessions(), "--")
	ours.Args = append(ours.Args, strings.Fields(command)...)
	running := start(ours)
	theirs.run()
	spent := running.wait()
	read := func(path string) float64 {
		text := must(exec.Command(b.proffs, "cat", "--session-dir", b.sessions(), "leak/"+path).Output())
		return must(strconv.ParseFloat(strings.TrimSpace(string(text)), 64))
	}
	report := must(exec.Command("sh", "-c", "heaptrack_print "+b.dir+"/heaptrack.zst").Output())
	b.row("the truth\t%.0f MB", theirs.result()/1e6)
	b.row("proffs\t%.0f MB\t%.1f%% of all that is held\t%.1f s of CPU time in all", read("under/leaks/value")/1e6, 100*read("under/leaks/value")/read("value"), spent.cpu.Seconds())
	b.row("heaptrack\t%s\t\t%.1f s", regexp.MustCompile(`total memory leaked: (\S+)`).FindSubmatch(report)[1], theirs.cpu.Seconds())
}

// heapOfServers gives the CPU time of a fixed amount of work, with that of the profiler. heaptrack does not follow a fork,
// so PostgreSQL runs as one process.
func heapOfServers(b *bench) {
	b.usePrivateAllocators()
	bin, dir := b.initPostgres("single")
	var statements strings.Builder
	statements.WriteString("drop table if exists t\ncreate table t as select i, 0 balance from generate_series(1, 100000) i\ncreate index on t (i)\n")
	for i := range scaled(b, 15_000) {
		fmt.Fprintf(&statements, "update t set balance = balance + 1 where i = %d\nselect count(*) from t where i between %[1]d and %[1]d + 50\n", i*6)
	}
	script, socket := filepath.Join(b.dir, "statements"), filepath.Join(b.dir, "redis.sock")
	check(os.WriteFile(script, []byte(statements.String()), 0o644))
	check(os.Chmod(b.dir, 0o777)) // for heaptrack's files
	for _, p := range []program{
		{name: "PostgreSQL", script: fmt.Sprintf("exec %s%%s%s/postgres --single -F -D %s postgres <%s >/dev/null", asNobody, bin, dir, script)},
		{
			name: "Redis", script: fmt.Sprintf("exec %%sredis-server --port 0 --unixsocket %s --save '' --dir %s", socket, b.dir),
			load: fmt.Sprintf(`for try in $(seq 100); do redis-cli -s %s ping && break; sleep 0.1; done
				redis-benchmark -s %[1]s -q -t set,get,lpush,lpop -r 100000 -n %d && redis-cli -s %[1]s shutdown`, socket, scaled(b, 60_000)),
		},
	} {
		prepare := func(prefix string) *job {
			run("sh", "-c", "rm -f "+b.dir+"/heaptrack.*")
			j := pausedJob(fmt.Sprintf(p.script, prefix))
			if p.load != "" {
				j.control = pausedJob(p.load)
			}
			return j
		}
		alone := prepare("")
		alone.run()
		b.row("%s\tno profiler\t%.2f s", p.name, alone.cpu.Seconds())
		for _, counter := range []string{"heap", "heap max-overhead=100"} {
			ours := b.runProbed(prepare(""), counter)
			b.row("\t%s\t%.2f s\t%.2f s of that in the daemon\t%s", counter, (ours.cpu + ours.daemonCPU).Seconds(), ours.daemonCPU.Seconds(), ours.summary())
		}
		theirs := prepare(b.heaptrack("--raw"))
		theirs.run()
		b.row("\theaptrack --raw\t%.2f s", theirs.cpu.Seconds())
	}
}
