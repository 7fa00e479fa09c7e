package main

// HotSpot JVMs that were started with no flag for the profiler's sake.

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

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

func wantJavaSplit(t *testing.T, m *Mount, jvm *Child) {
	t.Helper()
	view := awaitJavaSamples(t, m, jvm.PID, 2500)
	methods := m.Rows(view + "methods")
	wantSplit(t, methods, "Split.heavy", "Split.light")
	if TotalShare(methods, "Split.main") < 95 || methods.Top().Image != "[jit]" {
		t.Errorf("want generated code under main:\n%s", methods)
	}
	if tiers := m.Rows(view + "tiers"); Share(tiers, "optimized") < 80 {
		t.Errorf("want C2's code:\n%s", tiers)
	}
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
		wantJavaSplit(t, m, jvm)
		wantJavaSplit(t, m, second)

		jvm.Kill()
		if methods := m.Rows(fmt.Sprintf("process/%d/methods", jvm.PID)); Share(methods, "Split.heavy") < 60 {
			t.Errorf("after its exit:\n%s", methods)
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
	jvm, stop := j.start(t, 0, append(flags, "-XX:ReservedCodeCacheSize=4m", "-Xmx128m", "Churn")...)
	m := MountOn(t, jvm.PID)
	view := awaitJavaSamples(t, m, jvm.PID, 6000)
	Must(t, stop.Close())
	jvm.Wait()

	p, err := pprof.ParseData([]byte(m.Read(view + "pprof")))
	Must(t, err)
	right, all := judgeJobs(t, p, jvm.Output())
	reused, _ := strconv.Atoi(m.Status(fmt.Sprintf("jit/%d/status", jvm.PID))["reused"])
	t.Logf("%.1f%% of %.0f samples are right; %d addresses were reused", 100*right/all, all, reused)
	if right < 0.9*all || all < 1000 || reused == 0 {
		t.Error("want 90% of at least 1000, with reuse")
	}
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
		t.Logf("%.1f%% of %.0f samples are right", 100*right/all, all)
		if right < 0.8*all || all < 300 {
			t.Error("want 80% of at least 300")
		}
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
		view := awaitJavaSamples(t, m, jvm.PID, 3000)
		m.Ctl("stop")
		var unknown, all int64
		for thread, other := range map[string]string{"alpha": "beta", "beta": "alpha"} {
			of := view + "thread/" + thread + "/"
			if stacks := m.Read(of + "stacks"); strings.Contains(stacks, "Hot."+other) || !strings.Contains(stacks, "Hot."+thread+"Step") {
				t.Errorf("the stacks of %s:\n%s", thread, stacks)
			}
			unknown, all = unknown+m.Int(of+"under/[unknown]/samples"), all+m.Int(of+"samples")
		}
		t.Logf("%d of %d samples have an unknown frame", unknown, all)
		// The share depends on how promptly the daemon runs. Package hotspot tests which samples can be proved.
		if unknown*100 > 30*all {
			t.Errorf("want under 30%%:\n%s", m.Rows(view+"under/[unknown]/methods"))
		}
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
		Eventually(t, "javac has been sampled", func() bool { return m.Int(view+"samples") >= 4000 })
		m.Ctl("stop")
		share := 100 * float64(m.Int(view+"under/Javac.main/samples")) / float64(m.Int(view+"samples"))
		t.Logf("%.2f%% of %d stacks reach main", share, m.Int(view+"samples"))
		if share < 97 {
			t.Errorf("want 97%%:\n%s", m.Rows(view+"under/[truncated]/methods"))
		}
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
		// From its start, so that the wrappers are interpreted at first and compiled later.
		s := RunSaved(t, 0, "--", j.java, "-XX:-UsePerfData", "-cp", j.classes, "Jni", "1.5", library)
		const launch = `^(__)?clone3?;start_thread;.*JavaMain;.*;call_stub;Jni\.main;Jni\.turn;`
		for method, pattern := range map[string]string{
			"read_zero":      launch + `Jni\.readZeros;Java_Jni_readZeros;[_a-zA-Z]*read;.*;vfs_read;read_zero`,
			"Jni.calledBack": launch + `Jni\.callBack;Java_Jni_callBack;.*;call_stub;Jni\.calledBack`,
		} {
			stacks := s.Read("under/" + method + "/stacks")
			// A wrapper that is compiled while the daemon is short of CPU has no name for that batch.
			orUnnamed := regexp.MustCompile(`Jni\\\.(readZeros|callBack)`).ReplaceAllString(pattern, `($0|\[unknown\])`)
			if share := stackShare(t, stacks, orUnnamed); share < 97 || stackShare(t, stacks, pattern) == 0 {
				t.Errorf("%.1f%% match %s:\n%s", share, pattern, stacks)
			}
		}
	})
}
