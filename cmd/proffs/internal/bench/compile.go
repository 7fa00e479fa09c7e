package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// report is a file of proffs and the perf command that gives the same information.
type report struct {
	file        string
	perf        []string
	perfSamples func(line string) float64 // how many samples a line of perf's output accounts for
}

// compareMethods has perf sort by dso too, as methods has an image column.
func compareMethods(b *bench) {
	b.compare(report{
		file: "methods",
		perf: []string{"report", "--stdio", "--children", "-g", "none", "--sort", "dso,sym"},
		perfSamples: func(line string) float64 {
			if nanoseconds, ok := strings.CutPrefix(line, "# Event count (approx.): "); ok {
				return must(strconv.ParseFloat(nanoseconds, 64)) * comparedHz / 1e9
			}
			return 0
		},
	})
}

// compareStacks asks for ip because perf prints no stack without it. Folding perf's output is not counted.
func compareStacks(b *bench) {
	previous := ""
	b.compare(report{
		file: "stacks",
		perf: []string{"script", "-F", "ip,sym"},
		perfSamples: func(line string) float64 {
			endsStack := line == "" && previous != ""
			previous = line
			if endsStack {
				return 1
			}
			return 0
		},
	})
}

// result is the cost of one recording and its first report.
type result struct {
	usage                 // of all the profiler's processes
	latency time.Duration // from the end of the job to the end of the report
	fileMB  float64       // 0 if nothing is saved
	samples float64
	jobCPU  time.Duration
}

// compare profiles the same compile once for each row. Ratios are to the first row, which like perf names no inlined
// functions.
func (b *bench) compare(r report) {
	base, baseNote := b.withProffs(r, "off")
	inlined, inlinedNote := b.withProffs(r, "on")
	printRow := func(name string, got result) {
		file := "-"
		if got.fileMB > 0 {
			file = fmt.Sprintf("%.2f MB (%.0fx)", got.fileMB, got.fileMB/base.fileMB)
		}
		b.row("%s\t%.2f s (%.1fx)\t%.3f s (%.1fx)\t%.0f MB (%.1fx)\t%s\t%.0f (%.1f%% of expected)\t%.1f µs", name,
			got.cpu.Seconds(), got.cpu.Seconds()/base.cpu.Seconds(),
			got.latency.Seconds(), got.latency.Seconds()/base.latency.Seconds(),
			got.peakMB, got.peakMB/base.peakMB, file,
			got.samples, 100*got.samples/(got.jobCPU.Seconds()*comparedHz), float64(got.cpu.Microseconds())/got.samples)
	}
	b.row("\tCPU time\twait for the report\tpeak memory\tsaved file\tsamples\tCPU a sample")
	printRow("proffs, inline=off", base)
	printRow("proffs, inline=on", inlined)
	if b.withPerf {
		printRow("perf, to a file", b.withPerfFile(r))
		printRow("perf, with -z", b.withPerfFile(r, "-z"))
		printRow("perf, through a pipe", b.withPerfPipe(r))
	}
	b.row("%s\n%s", baseNote, inlinedNote)
}

// compileJob is two compilers at once.
func (b *bench) compileJob() *job {
	compile := "g++ -O2 -c -o /dev/null " + workloads + "native/compile.cc"
	if b.short {
		compile += " -DCOPIES=0 -fsyntax-only"
	}
	return pausedJob(compile + " & " + compile + " && wait $!")
}

func (b *bench) reportFile() string { return filepath.Join(b.dir, "report.txt") }

// startReport starts a command that writes to reportFile. Its stdin may be nil.
func (b *bench) startReport(stdin *os.File, argv ...string) *process {
	output := must(os.Create(b.reportFile()))
	defer output.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout = output
	if stdin != nil {
		cmd.Stdin = stdin
	}
	return start(cmd)
}

// withProffs counts the daemon's CPU time from its start, so all that it does before the read is included.
func (b *bench) withProffs(r report, inline string) (got result, note string) {
	j := b.compileJob()
	d := b.mount(fmt.Sprintf("inline = '%s'\n", inline) + defaultCounter(fmt.Sprint("hz = ", comparedHz), "pid = "+j.pid()))
	defer d.unmount()
	j.run()
	cat := b.startReport(nil, "cat", d.path(r.file)).wait()
	got = result{latency: time.Since(j.ended), jobCPU: j.cpu}
	got.usage = usage{d.cpu() + cat.cpu, d.memoryMB("VmHWM")}
	got.samples = d.number("samples")
	check(os.Remove(b.reportFile()))
	note = fmt.Sprintf("inline=%s: %s; %.1f%% of stacks reach main; rings %.0f MB", inline, d.sampleCounts(),
		100*d.number("under/__libc_start_call_main/samples")/got.samples, ringsMB(d.cmd.Process.Pid))

	before := d.cpu()
	d.ctl("save compile replace")
	saving := d.cpu() - before
	got.fileMB = fileMB(filepath.Join(b.sessions(), "compile.proffs"))
	began := time.Now()
	run(b.proffs, "cat", "--session-dir", b.sessions(), "compile/"+r.file)
	return got, note + fmt.Sprintf("; save takes %.2f s of CPU, and %s of the session %.2f s", saving.Seconds(), r.file, time.Since(began).Seconds())
}

// perfCommand raises perf's limit of 127 frames to what its copy of the stack can hold.
func (r report) perfCommand(input string) []string {
	return slices.Concat([]string{"perf"}, r.perf, []string{"--no-inline", "--max-stack", "1024", "-i", input})
}

// withPerfFile records and then reports, so the peak memory is the larger of the two.
func (b *bench) withPerfFile(r report, options ...string) result {
	j := b.compileJob()
	recorded := perfRecord(j, nil, append(options, "-o", b.perfData())...)
	reported := b.startReport(nil, r.perfCommand(b.perfData())...).wait()
	got := result{latency: time.Since(j.ended), jobCPU: j.cpu}
	got.usage = usage{recorded.cpu + reported.cpu, max(recorded.peakMB, reported.peakMB)}
	got.fileMB, got.samples = fileMB(b.perfData()), b.countPerfSamples(r)
	check(os.Remove(b.perfData()))
	return got
}

// withPerfPipe lets perf unwind while the job runs, as proffs does. It gives one report and saves nothing.
func (b *bench) withPerfPipe(r report) result {
	j := b.compileJob()
	pipeRead, pipeWrite, err := os.Pipe()
	check(err)
	reader := b.startReport(pipeRead, r.perfCommand("-")...)
	pipeRead.Close()
	// perf record blocks while the reader loads symbols. Its default ring, of 15 such samples, would overflow.
	recorded := perfRecord(j, pipeWrite, "-o", "-", "-m", "8M")
	pipeWrite.Close()
	reported := reader.wait()
	got := result{latency: time.Since(j.ended), jobCPU: j.cpu}
	got.usage = usage{recorded.cpu + reported.cpu, recorded.peakMB + reported.peakMB}
	got.samples = b.countPerfSamples(r)
	return got
}

// countPerfSamples reads and removes reportFile. A run that loses samples does less work, and the count shows that.
func (b *bench) countPerfSamples(r report) (samples float64) {
	output := must(os.Open(b.reportFile()))
	defer output.Close()
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		samples += r.perfSamples(lines.Text())
	}
	check(lines.Err())
	check(os.Remove(b.reportFile()))
	if samples == 0 {
		check(fmt.Errorf("perf %s printed no samples", r.perf[0]))
	}
	return samples
}
