package main

// HotSpot JVMs that were started with no flag for the profiler's sake.

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

// jdk is one of the supported versions, with the Java workloads compiled for it.
type jdk struct{ version, java, classes string }

func eachJDK(t *testing.T, test func(*testing.T, jdk)) {
	for _, version := range need.JDKs() {
		t.Run(version, func(t *testing.T) { test(t, jdk{version, need.JDK(t, version, "java"), JavaClasses(t)}) })
	}
}

// start runs a workload as a user, until the test ends or it is told to stop. It returns once the workload is ready.
func (j jdk) start(t *testing.T, uid int, args ...string) (jvm *Child, stop io.Closer) {
	t.Helper()
	need.Root(t)
	cmd := exec.Command(j.java, append([]string{"-XX:-UsePerfData", "-cp", j.classes}, args...)...)
	cmd.Dir = OpenDir(t)
	stop, err := cmd.StdinPipe()
	Must(t, err)
	jvm = StartChild(t, AsUser(uid, cmd))
	jvm.AwaitOutput("ready\n")
	return jvm, stop
}

// awaitJavaSamples waits until a process has so many samples, and so has used that much CPU time.
func awaitJavaSamples(t *testing.T, m *Mount, pid int, samples int64) (view string) {
	t.Helper()
	view = fmt.Sprintf("process/%d/", pid)
	Eventually(t, "the JVM has been sampled", func() bool { return m.Int(view+"samples") >= samples })
	return view
}

// awaitKeepingUp waits until a view has so many samples. It stops the JVM during each read, so that a daemon that is short
// of CPU catches up, and drops none.
func awaitKeepingUp(t *testing.T, m *Mount, jvm *Child, view string, samples int64) {
	t.Helper()
	Eventually(t, view+" has been sampled", func() bool {
		time.Sleep(100 * time.Millisecond)
		jvm.Signal(unix.SIGSTOP)
		defer jvm.Signal(unix.SIGCONT)
		return m.Int(view+"samples") >= samples
	})
}

// withMoreSamples starts afresh, with twice the samples, until a share is met. That outlasts chance and a stall of the
// daemon, but no defect.
func withMoreSamples(t *testing.T, m *Mount, first int64, attempt func(samples int64) error) {
	t.Helper()
	for samples := first; ; samples *= 2 {
		err := attempt(samples)
		if err == nil {
			return
		}
		if t.Logf("after %d samples: %v", samples, err); samples >= 8*first {
			t.Fatal("gave up")
		}
		m.Ctl("reset")
	}
}

// checkNamed is for a share that depends on how promptly the daemon runs, which under the race detector says nothing.
// Package hotspot tests which samples can be named.
func checkNamed(t *testing.T, right, all, percent float64) error {
	t.Helper()
	if t.Logf("%.2f%% of %.0f samples are named in full", 100*right/all, all); right == 0 || !UnderRace() && 100*right < percent*all {
		return fmt.Errorf("want %.0f%%", percent)
	}
	return nil
}

func wantJavaSplit(t *testing.T, m *Mount, jvm *Child) {
	t.Helper()
	withMoreSamples(t, m, 2500, func(samples int64) error {
		view := awaitJavaSamples(t, m, jvm.PID, samples)
		methods, tiers := m.Rows(view+"methods"), m.Rows(view+"tiers")
		heavy, light := TotalShare(methods, "Split.heavy"), TotalShare(methods, "Split.light")
		split := 100 * heavy / (heavy + light)
		t.Logf("Split.heavy has %.1f%% of the split", split)
		if math.Abs(split-70) <= 3 && TotalShare(methods, "Split.main") >= 95 && methods.Top().Image == "[jit]" && Share(tiers, "optimized") >= 80 {
			return nil
		}
		return fmt.Errorf("want 70 to 30, in C2's code under main:\n%s%s", methods, tiers)
	})
}

func TestWarmJVM(t *testing.T) {
	t.Parallel()
	eachJDK(t, func(t *testing.T, j jdk) {
		t.Parallel()
		const user, otherUser = 61001, 61002
		jvm, _ := j.start(t, user, "Split")
		m := MountOn(t, jvm.PID)
		wantJavaSplit(t, m, jvm)
		wantNote(t, m.Rows("methods"), "inlined are counted in their caller")
		wantNote(t, m.Rows("method/Split.heavy/lines"), "-XX:+DebugNonSafepoints")

		dir := fmt.Sprintf("jit/%d/", jvm.PID)
		status := m.Status(dir + "status")
		if !strings.HasPrefix(status["runtime"], "hotspot "+j.version+".") || status["source"] != "hotspot" || status["regions"] == "0" {
			t.Errorf("status: %v", status)
		}
		isHeavy := func(r Row) bool { return r.Method == "Split.heavy" && r.Tier == "optimized" && r.Size > 0 }
		if code := m.Rows(dir + "code"); !slices.ContainsFunc(code.Rows, func(r Row) bool { return isHeavy(r) && r.Samples > 1000 }) {
			t.Errorf("code:\n%s", code)
		}
		if loads := m.Rows(dir + "loads"); !slices.ContainsFunc(loads.Rows, func(r Row) bool { return isHeavy(r) && r.Action == "load" }) {
			t.Errorf("loads:\n%s", loads)
		}

		m.Remount()
		wantJavaSplit(t, m, jvm)
		m.Unmount()

		second, _ := j.start(t, otherUser, "Split")
		m = MountOn(t, jvm.PID, second.PID)
		wantJavaSplit(t, m, second)
		wantJavaSplit(t, m, jvm)

		heavy := fmt.Sprintf("process/%d/method/Split.heavy/samples", jvm.PID)
		before := m.Int(heavy)
		jvm.Kill()
		if after := m.Int(heavy); after < before {
			t.Errorf("Split.heavy had %d samples before its exit, and has %d", before, after)
		}
	})
}

// Churn runs each class on a thread that it names after the class, and logs the name.
// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestJVMUnderClassUnloading(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		for _, collector := range need.Collectors(t, j.version) {
			t.Run(collector, func(t *testing.T) {
				checkUnloading(t, j, collector)
			})
		}
	})
}

func checkUnloading(t *testing.T, j jdk, flags ...string) {
	jvm, _ := j.start(t, 0, append(flags, "-XX:ReservedCodeCacheSize=4m", "-Xmx128m", "Churn")...)
	m := MountOn(t, jvm.PID)
	withMoreSamples(t, m, 6000, func(samples int64) error {
		view := awaitJavaSamples(t, m, jvm.PID, samples)
		Eventually(t, "an address has been reused", func() bool { return m.Status(fmt.Sprintf("jit/%d/status", jvm.PID))["reused"] != "0" })
		p, err := pprof.ParseData([]byte(m.Read(view + "pprof")))
		Must(t, err)
		right, all := judgeJobs(t, p, jvm.Output())
		return checkNamed(t, right, all, 95)
	})
}

// At the default rate, and with no reader, a JVM that has been up for some seconds is read in larger batches.
// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestJVMUnderClassUnloadingAtTheDefaultRate(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		jvm, stop := j.start(t, 0, "-XX:ReservedCodeCacheSize=4m", "-XX:+UseG1GC", "-Xmx128m", "Churn")
		m := MountWith(t, Setup{PIDs: []int{jvm.PID}, Options: "hz = 99"})
		Eventually(t, "the JVM has burnt 15 s", func() bool {
			const schedulerClock = 2
			var spent unix.Timespec
			Must(t, unix.ClockGettime(int32(^jvm.PID<<3|schedulerClock), &spent))
			return spent.Sec >= 15
		})
		m.Ctl("stop")
		Must(t, stop.Close())
		jvm.Wait()

		p, err := pprof.ParseData([]byte(m.Read("pprof")))
		Must(t, err)
		right, all := judgeJobs(t, p, jvm.Output())
		Must(t, checkNamed(t, right, all, 95))
	})
}

// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestStrippedJVMUnderClassUnloading(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		j.java, _ = need.OwnJDK(t, j.version, OpenDir(t), "objcopy", "--strip-all")
		checkUnloading(t, j, "-XX:+UseG1GC", "-XX:+UsePerfData", "-XX:+PerfDisableSharedMem")
	})
}

// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestJVMWithAnAgentThatRedefines(t *testing.T) {
	dir := OpenDir(t)
	manifest, agent := filepath.Join(dir, "manifest"), filepath.Join(dir, "agent.jar")
	Must(t, os.WriteFile(manifest, []byte("Premain-Class: Redefine\nCan-Redefine-Classes: true\n"), 0o644))
	Must(t, exec.Command(need.JDK(t, "17", "jar"), "cfm", agent, manifest).Run())
	eachJDK(t, func(t *testing.T, j jdk) {
		jvm, _ := j.start(t, 0, "-javaagent:"+agent, "-Xmx128m", "Redefine")
		m := MountOn(t, jvm.PID)
		withMoreSamples(t, m, map[bool]int64{false: 10000, true: 3000}[UnderRace()], func(samples int64) error {
			view := awaitJavaSamples(t, m, jvm.PID, samples)
			var unknown, all int64
			for thread, other := range map[string]string{"alpha": "beta", "beta": "alpha"} {
				of := view + "thread/" + thread + "/"
				if stacks := m.Read(of + "stacks"); strings.Contains(stacks, "Hot."+other) {
					t.Errorf("the stacks of %s:\n%s", thread, stacks)
				} else if !strings.Contains(stacks, "Hot."+thread+"Step") {
					return fmt.Errorf("the stacks of %s:\n%s", thread, stacks)
				}
				unknown, all = unknown+m.Int(of+"under/[unknown]/samples"), all+m.Int(of+"samples")
			}
			return checkNamed(t, float64(all-unknown), float64(all), 99)
		})
	})
}

// judgeJobs fails on a wrong name. It counts the samples that jobs took in Java code, and those that are named in full.
func judgeJobs(t *testing.T, p *pprof.Profile, log string) (right, all float64) {
	for _, sample := range p.Sample {
		job := strings.Join(sample.Label["thread"], "")
		if !strings.HasPrefix(job, "Job") || !strings.Contains(log, job+" ") {
			continue
		}
		var named, unknown bool
		for _, location := range sample.Location {
			for _, line := range location.Line {
				method := line.Function.Name
				ours := strings.HasPrefix(method, job+".")
				if strings.HasPrefix(method, "Job") && !ours {
					t.Errorf("%d samples of %s are in %s", sample.Value[0], job, method)
				}
				named = named || ours
				unknown = unknown || method == "[unknown]" && location.Mapping != nil && location.Mapping.File == "[jit]"
			}
		}
		if named || unknown {
			all += float64(sample.Value[0])
		}
		if named && !unknown {
			right += float64(sample.Value[0])
		}
	}
	return right, all
}

func TestJavacStacksReachMain(t *testing.T) {
	t.Parallel()
	eachJDK(t, func(t *testing.T, j jdk) {
		t.Parallel()
		jvm, _ := j.start(t, 0, "Javac", "0", WorkloadPath(t, "java"), OpenDir(t))
		m := MountOn(t, jvm.PID)
		// The launcher's thread only waits, so all that is named java is the one that runs main.
		view := fmt.Sprintf("process/%d/thread/java/", jvm.PID)
		want := map[bool]float64{false: 99, true: 98}[UnderRace()] // a slow daemon finds more code freed
		withMoreSamples(t, m, 4000, func(samples int64) error {
			awaitKeepingUp(t, m, jvm, view, samples)
			stacks := m.Read(view + "stacks")
			share := stackShare(t, stacks, `;Javac\.main(;|$)`)
			if t.Logf("%.2f%% of the stacks reach main", share); share < want {
				return fmt.Errorf("want %.0f%%:\n%s", want, m.Rows(view+"under/[truncated]/methods"))
			}
			return nil
		})
	})
}

// javac's names take several times their share of the least memory.
// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestJVMsKeepTheirNamesInLittleMemory(t *testing.T) {
	j := jdk{"17", need.JDK(t, "17", "java"), JavaClasses(t)}
	javac, _ := j.start(t, 0, "Javac", "0", WorkloadPath(t, "java"), OpenDir(t))
	churn, _ := j.start(t, 0, "-XX:ReservedCodeCacheSize=4m", "-Xmx128m", "Churn")
	m := MountOn(t, javac.PID, churn.PID)
	m.Ctl("set memory=32M")
	awaitJavaSamples(t, m, javac.PID, 100)
	status := fmt.Sprintf("jit/%d/status", javac.PID)
	most := 0
	Eventually(t, "javac's code has been evicted", func() bool {
		time.Sleep(100 * time.Millisecond)
		regions, err := strconv.Atoi(m.Status(status)["regions"])
		Must(t, err)
		most = max(most, regions)
		return regions < most*9/10
	})
	m.Ctl("reset")
	withMoreSamples(t, m, 1000, func(samples int64) error {
		view := fmt.Sprintf("process/%d/thread/java/", javac.PID)
		awaitKeepingUp(t, m, javac, view, samples)
		if methods := m.Rows("methods").String(); strings.Contains(methods, "outgrew") {
			t.Fatalf("a JVM was given up:\n%s", methods)
		}
		all := float64(m.Int(view + "samples"))
		if err := checkNamed(t, all-float64(m.Int(view+"under/[truncated]/samples")), all, 95); err != nil {
			return err
		}
		p, err := pprof.ParseData([]byte(m.Read(fmt.Sprintf("process/%d/pprof", churn.PID))))
		Must(t, err)
		right, all := judgeJobs(t, p, churn.Output())
		return checkNamed(t, right, all, 90)
	})
}

func TestJavaThroughJNIIntoTheKernel(t *testing.T) {
	t.Parallel()
	javac, err := filepath.EvalSymlinks(need.JDK(t, "17", "javac"))
	Must(t, err)
	include := filepath.Join(javac, "../../include")
	library := BuildWorkload(t, "gcc", "java/jni.c", "-O2", "-shared", "-fPIC", "-I"+include, "-I"+include+"/linux")
	eachJDK(t, func(t *testing.T, j jdk) {
		t.Parallel()
		// The names that a stalled daemon loses, at the start and at the exit, weigh less in a longer run.
		WithLongerWaits(t, 1500*time.Millisecond, func(wait time.Duration) error {
			// From its start, so that the wrappers are interpreted at first and compiled later.
			s := RunSaved(t, 0, "--", j.java, "-XX:-UsePerfData", "-cp", j.classes, "Jni", fmt.Sprint(wait.Seconds()), library)
			const launch = `^(__)?clone3?;start_thread;.*JavaMain;.*;call_stub;Jni\.main;Jni\.turn;`
			for method, pattern := range map[string]string{
				"read_zero":      launch + `Jni\.readZeros;Java_Jni_readZeros;[_a-zA-Z]*read;.*;vfs_read;read_zero`,
				"Jni.calledBack": launch + `Jni\.callBack;Java_Jni_callBack;.*;call_stub;Jni\.calledBack`,
			} {
				if stacks := s.Read("under/" + method + "/stacks"); !strings.Contains(stacks, method) || stackShare(t, stacks, pattern) < 97 {
					return fmt.Errorf("under 97%% match %s:\n%s", pattern, stacks)
				}
			}
			return nil
		})
	})
}

func TestKilledJVMHarmsNoOther(t *testing.T) {
	t.Parallel()
	j := jdk{"21", need.JDK(t, "21", "java"), JavaClasses(t)}
	doomed, _ := j.start(t, 0, "-XX:ReservedCodeCacheSize=4m", "-Xmx128m", "Churn") // whose code is always being read
	other, _ := j.start(t, 0, "Split")
	m := MountOn(t, doomed.PID, other.PID)
	view := fmt.Sprintf("process/%d/", doomed.PID)
	Eventually(t, "a job has been named", func() bool { return strings.Contains(m.Read(view+"methods"), ".spin") })
	doomed.Kill()

	p, err := pprof.ParseData([]byte(m.Read(view + "pprof")))
	Must(t, err)
	judgeJobs(t, p, doomed.Output())
	if methods := m.Read(view + "methods"); !strings.Contains(methods, ".spin") {
		t.Errorf("its names are gone:\n%s", methods)
	}
	named := fmt.Sprintf("process/%d/under/Split.main/under/Split.heavy/samples", other.PID)
	before := m.Int(named)
	Eventually(t, "the other JVM is still named", func() bool { return m.Int(named) > before+100 })
}

func TestOpenJ9IsToldFromHotSpot(t *testing.T) {
	t.Parallel()
	const source = "java/otherjvm.c"
	built, dir := BuildWorkload(t, "gcc", source, "-shared", "-fPIC"), OpenDir(t)
	command := []string{BuildWorkload(t, "gcc", source), "1000"}
	for _, name := range []string{"libjvm.so", "libj9vm29.so"} {
		command = append(command, filepath.Join(dir, name))
		Must(t, exec.Command("cp", built, filepath.Join(dir, name)).Run())
	}
	jvm := StartChild(t, exec.Command(command[0], command[1:]...))
	m := MountOn(t, jvm.PID)
	Eventually(t, "its generated code has run", func() bool { return m.Int("image/[anon]/samples") >= 50 })
	methods, status := m.Rows("methods"), m.Status(fmt.Sprintf("jit/%d/status", jvm.PID))
	wantNote(t, methods, "-XX:+PerfTool")
	if said := fmt.Sprint(methods.Notes, status); status["runtime"] != "openj9" || status["source"] != "none" || strings.Contains(said, "HotSpot") {
		t.Errorf("it says %s", said)
	}
}

func TestGraalNativeImageSaysHowToGetNames(t *testing.T) {
	t.Parallel()
	program := BuildWorkload(t, "gcc", "java/otherjvm.c", "-DNATIVE_IMAGE", "-s")
	wantNote(t, RunSaved(t, 0, "--", program, "0.3").Rows("methods"), "build it with native-image -g")
}
