package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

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
		// The glob keeps out the samples that have only the kernel's name.
		view := "thread/" + name + "*/"
		Eventually(t, name+" has been sampled", func() bool { return m.Int(view+"under/Named."+method+"/samples") >= 20 })
		for _, other := range methodOf {
			if other != method && m.Int(view+"under/Named."+other+"/samples") > 0 {
				t.Errorf("%s ran %s:\n%s", name, other, m.Read(view+"stacks"))
			}
		}
	}
	m.Ctl("stop")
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

// It runs alone, since a carrier that is short of CPU spends its time on timers and not in the threads.
func TestVirtualThreadsAreWhole(t *testing.T) {
	const root = `^jdk\.internal\.vm\.Continuation\.enter;.*;Virtual\.serve`
	possible := regexp.MustCompile(root + `($|;[^V]|` +
		`(;Virtual\.left){1,40}($|;[^V])|(;Virtual\.left){40};Virtual\.left40($|;[^V]|;Virtual\.parkAndWork)|` +
		`(;Virtual\.right){1,90}($|;[^V])|(;Virtual\.right){90};Virtual\.right90($|;[^V]|;Virtual\.parkAndWork))`)
	eachJDK(t, func(t *testing.T, j jdk) {
		if version, _ := strconv.Atoi(j.version); version < 21 {
			return
		}
		for _, flag := range append(need.Collectors(t, j.version), "-Xint") {
			t.Run(flag, func(t *testing.T) {
				jvm, _ := j.start(t, 0, flag, "-Xmx256m", "Virtual")
				m := MountOn(t, jvm.PID)
				Eventually(t, "the threads have resumed", func() bool { return m.Int("under/Virtual.spin/samples") >= 200 })
				m.Ctl("reset")
				Eventually(t, "they have been sampled", func() bool { return m.Int("under/Virtual.spin/samples") >= 3000 })
				m.Ctl("stop")
				var cut, all float64
				for line := range strings.Lines(m.Read("thread/ForkJoinPool-1-worker*/stacks")) {
					at := strings.LastIndexByte(line, ' ')
					stack, count := line[:at], line[at+1:]
					samples, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
					Must(t, err)
					switch all += samples; {
					case strings.HasPrefix(stack, "[truncated]"):
						cut += samples
						t.Logf("%.0f: %.300s", samples, stack)
					case strings.Contains(stack, ";Virtual.") && strings.Contains(stack, "Virtual.serve") != possible.MatchString(stack),
						strings.Contains(stack, "Virtual.parkAndWork") && strings.Count(stack, "Virtual.parkAndWork")*strings.Count(stack, "Virtual.serve") != 1:
						t.Errorf("a false stack: %s", line)
					}
				}
				t.Logf("%.2f%% of %.0f stacks are whole", 100-100*cut/all, all)
				if cut > 0.03*all {
					t.Error("want 97%")
				}
			})
		}
	})
}

func TestVirtualThreadsWithoutBPFSayWhatIsMissing(t *testing.T) {
	t.Parallel()
	jvm, _ := jdk{"21", need.JDK(t, "21", "java"), JavaClasses(t)}.start(t, 0, "-Xmx256m", "Virtual")
	m := MountWith(t, Setup{PIDs: []int{jvm.PID}, Options: `bpf = "off"`})
	Eventually(t, "the threads have resumed", func() bool { return m.Int("under/[truncated]/under/Virtual.spin/samples") >= 50 })
	wantNote(t, m.Rows("methods"), "outer frames were on the Java heap")
}
