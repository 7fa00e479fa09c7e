package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/proffs/proffs/testdata/need"
)

func TestJavaThreadsHaveTheirFullNames(t *testing.T) {
	t.Parallel()
	eachJDK(t, func(t *testing.T, j jdk) {
		t.Parallel()
		for _, collector := range need.Collectors(t, j.version) {
			t.Run(collector, func(t *testing.T) { checkThreadNames(t, j, collector) })
		}
		if j.version == "25" {
			checkThreadNames(t, j, "-XX:+UseCompactObjectHeaders")
		}
	})
}

func checkThreadNames(t *testing.T, j jdk, flag string) {
	jvm, _ := j.start(t, 0, flag, "-Xmx128m", "Named")
	defer jvm.Kill()
	m := MountOn(t, jvm.PID)
	methodOf := map[string]string{
		"checkout-worker-1": "first", "checkout-worker-2 計算": "second", "named by the main thread": "renamedByMain",
		"inventory-refresh-before": "beforeRename", "inventory-refresh-after": "afterRename",
	}
	Eventually(t, "each name is listed", func() bool {
		threads := m.Read("threads")
		return strings.Contains(threads, "named by the main thread") && strings.Contains(threads, " checkout-worker-1\n") &&
			strings.Contains(threads, " main\n")
	})
	for name, method := range methodOf {
		Eventually(t, name+" has been sampled", func() bool { return samplesByThread(t, m, "Named."+method)[name] >= 20 })
	}
	m.Ctl("stop")
	for name, method := range methodOf {
		byThread := samplesByThread(t, m, "Named."+method)
		for other := range methodOf {
			if other != name && byThread[other] > 0 {
				t.Errorf("%s is said to have run %s: %v", other, method, byThread)
			}
		}
	}
	if m.Int("thread/checkout-worker-1/under/Named.second/samples") > 0 || m.Int("thread/checkout-worker-9/under/Named.first/samples") > 0 {
		t.Errorf("a name matches another thread:\n%s", m.Read("threads"))
	}
	// The kernel's names still lead to the same threads.
	if m.Int("thread/java/under/Named.main/samples") != m.Int("under/Named.main/samples") {
		t.Errorf("thread/java is not the main thread:\n%s", m.Read("threads"))
	}
	wantNote(t, m.Rows("thread/checkout-worker/methods"), "2 threads")
	m.Unmount()
}

// samplesByThread counts the samples under a method by the name that their thread had then.
func samplesByThread(t *testing.T, m *Mount, method string) map[string]int64 {
	p, err := pprof.ParseData([]byte(m.Read("under/" + method + "/pprof")))
	Must(t, err)
	counts := map[string]int64{}
	for _, sample := range p.Sample {
		counts[strings.Join(sample.Label["thread"], "")] += sample.Value[0]
	}
	return counts
}

// virtual starts that workload. With spin inlined, its samples would be counted in left or right, and not under parkAndWork.
var virtual = []string{"-Xmx256m", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Virtual::spin", "Virtual"}

// judgeVirtual fails on a stack that Virtual cannot have. It counts those that are cut.
func judgeVirtual(t *testing.T, stacks string) (cut, all float64) {
	const root = `^jdk\.internal\.vm\.Continuation\.enter;.*;Virtual\.serve`
	possible := regexp.MustCompile(root + `($|;[^V]|` +
		`(;Virtual\.left){1,40}($|;[^V])|(;Virtual\.left){40};Virtual\.left40($|;[^V]|;Virtual\.parkAndWork)|` +
		`(;Virtual\.right){1,90}($|;[^V])|(;Virtual\.right){90};Virtual\.right90($|;[^V]|;Virtual\.parkAndWork))`)
	unnamedCaller := regexp.MustCompile(`\[unknown\];.*Virtual\.`)
	for line := range strings.Lines(stacks) {
		at := strings.LastIndexByte(line, ' ')
		stack, count := line[:at], line[at+1:]
		samples, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
		Must(t, err)
		switch all += samples; {
		case strings.HasPrefix(stack, "[truncated]"), unnamedCaller.MatchString(stack):
			cut += samples
		case strings.Contains(stack, ";Virtual.") && strings.Contains(stack, "Virtual.serve") != possible.MatchString(stack),
			strings.Contains(stack, "Virtual.parkAndWork") && strings.Count(stack, "Virtual.parkAndWork")*strings.Count(stack, "Virtual.serve") != 1:
			t.Errorf("a false stack: %s", line)
		}
	}
	return cut, all
}

// It runs alone, since it keeps both CPUs busy.
func TestVirtualThreadsAreWhole(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		version, _ := strconv.Atoi(j.version)
		if version < 21 {
			return
		}
		modes := append(need.Collectors(t, j.version), "-Xint")
		if version == 22 { // whose ZGC has no generations by default, as that of 21
			modes = append(modes, "-XX:+UseZGC -XX:+ZGenerational")
		}
		for _, flags := range modes {
			t.Run(flags, func(t *testing.T) {
				jvm, _ := j.start(t, 0, append(strings.Fields(flags), virtual...)...)
				m := MountOn(t, jvm.PID)
				awaitKeepingUp(t, m, jvm, "under/Virtual.parkAndWork/", 200)
				m.Ctl("reset")
				withMoreSamples(t, m, 3000, func(samples int64) error {
					awaitKeepingUp(t, m, jvm, "under/Virtual.parkAndWork/", samples)
					cut, all := judgeVirtual(t, m.Read("thread/ForkJoinPool-1-/stacks"))
					if t.Logf("%.2f%% of %.0f stacks are whole", 100-100*cut/all, all); cut > 0.01*all || all < float64(samples)/2 {
						return errors.New("want 99%")
					}
					return nil
				})
			})
		}
	})
}

func TestVirtualThreadsWithoutBPFSayWhatIsMissing(t *testing.T) {
	t.Parallel()
	jvm, _ := jdk{"21", need.JDK(t, "21", "java"), JavaClasses(t)}.start(t, 0, virtual...)
	m := MountWith(t, Setup{PIDs: []int{jvm.PID}, Options: `bpf = "off"`})
	Eventually(t, "the threads have resumed", func() bool { return m.Int("under/[truncated]/under/Virtual.parkAndWork/samples") >= 50 })
	wantNote(t, m.Rows("methods"), "outer frames were on the Java heap")
}
