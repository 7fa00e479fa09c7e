package main

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/proffs/proffs/testdata/need"
)

// testCgroup is a cgroup that is removed when its test ends.
type testCgroup struct {
	path, dir string
	t         testing.TB
}

func newCgroup(t testing.TB) testCgroup {
	t.Helper()
	need.Root(t)
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	Must(t, err)
	need.That(t, len(mounts) != 0, "a cgroup2 mount")
	return testCgroup{mounts[0].Root, mounts[0].Mountpoint, t}.child(filepath.Base(OpenDir(t)))
}

func (g testCgroup) child(name string) testCgroup {
	g.t.Helper()
	child := testCgroup{filepath.Join(g.path, name), filepath.Join(g.dir, name), g.t}
	Must(g.t, os.Mkdir(child.dir, 0o755))
	g.t.Cleanup(child.remove)
	return child
}

func (g testCgroup) remove() {
	Eventually(g.t, g.dir+" is empty", func() bool { return !errors.Is(syscall.Rmdir(g.dir), syscall.EBUSY) })
}

// holding makes a command start inside the cgroup.
func (g testCgroup) holding(cmd *exec.Cmd) *exec.Cmd {
	g.t.Helper()
	dir, err := os.Open(g.dir)
	Must(g.t, err)
	g.t.Cleanup(func() { dir.Close() })
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	return cmd
}

func (g testCgroup) adopt(pid int) {
	g.t.Helper()
	Must(g.t, os.WriteFile(g.dir+"/cgroup.procs", fmt.Append(nil, pid), 0))
}

func (g testCgroup) element() string { return url.PathEscape(g.path) }

func mountOnCgroup(t testing.TB, g testCgroup) *Mount {
	t.Helper()
	m := MountWith(t, Setup{PIDs: []int{os.Getpid()}, Flags: []string{"--paused"}})
	m.Ctl("new default cpu-clock hz=999 cgroup=%s replace", g.path)
	return m
}

func TestCgroupViews(t *testing.T) {
	t.Parallel()
	top := newCgroup(t)
	web, webs := top.child("web"), top.child("web server") // one path starts with the other
	m := mountOnCgroup(t, top)
	pool := web.child("pool") // made after the mount
	m.Ctl("new faults page-faults period=1 stacks=off cgroup=%s/", web.dir)
	program := buildShared(t, "owned.c", "-DWORK=work")
	for group, ms := range map[testCgroup]string{web: "200", pool: "500", webs: "300"} {
		StartChild(t, group.holding(exec.Command(program, ms))).Wait()
	}
	StartChild(t, exec.Command(program, "200")).Wait() // in none of them
	for _, group := range []testCgroup{pool, web, webs} {
		group.remove()
	}
	m.Ctl("stop default")
	m.Ctl("save after")
	for _, view := range []string{"", "sessions/after/"} {
		cgroups := m.Rows(view + "cgroups")
		for path, want := range map[string]float64{web.path: 20, pool.path: 50, webs.path: 30} {
			if got := Share(cgroups, path); math.Abs(got-want) > 5 {
				t.Errorf("%s has %.1f%%, want %.0f%%:\n%s", path, got, want, cgroups)
			}
		}
		for _, row := range cgroups.Rows {
			if got := m.Int(view + row.Path + "/samples"); got != row.Samples || len(cgroups.Rows) != 3 {
				t.Errorf("%s has %d samples, and its row %d:\n%s", row.Path, got, row.Samples, cgroups)
			}
		}
		own, below := m.Int(view+"cgroup/"+web.element()+"/samples"), m.Int(view+"cgroup/"+pool.element()+"/samples")
		if got := m.Int(view + "subtree/" + web.element() + "/samples"); got != own+below {
			t.Errorf("the subtree has %d samples, want %d + %d", got, own, below)
		}
		if got, want := m.Int(view+"subtree/%2F/samples"), m.Int(view+"samples"); got != want {
			t.Errorf("the root's subtree has %d of %d samples", got, want)
		}
	}
	faults := m.Rows("counters/faults/cgroups")
	if len(faults.Rows) != 2 || Share(faults, web.path) == 0 || !strings.Contains(faults.String(), "has been removed") {
		t.Errorf("a counter on a removed cgroup shows:\n%s", faults)
	}
}

func TestCgroupThatIsGoneBeforeItsSamplesAreRead(t *testing.T) {
	t.Parallel()
	top := newCgroup(t)
	old := top.child("old")
	m := mountOnCgroup(t, top)
	program := buildShared(t, "owned.c", "-DWORK=work")
	m.Daemon.Signal(syscall.SIGSTOP)
	for _, group := range []testCgroup{old, top.child("new")} {
		StartChild(t, group.holding(exec.Command(program, "30"))).Wait()
		group.remove()
	}
	m.Daemon.Signal(syscall.SIGCONT)
	if cgroups := m.Rows("cgroups"); len(cgroups.Rows) != 2 || Share(cgroups, old.path) == 0 || Share(cgroups, top.path+"/new") == 0 {
		t.Errorf("want old and new:\n%s", cgroups)
	}
}

func TestCgroupRefusals(t *testing.T) {
	t.Parallel()
	top := newCgroup(t)
	web := top.child("web-" + filepath.Base(top.path))
	threaded := top.child("domain").child("threads")
	Must(t, os.WriteFile(threaded.dir+"/cgroup.type", []byte("threaded"), 0))
	m := mountOnCgroup(t, top)
	for definition, says := range map[string]string{
		"cpu-clock cgroup=" + web.path + "x":             "did you mean " + web.path,
		"cpu-clock cgroup=/" + filepath.Base(web.path):   "did you mean " + web.path,
		"cpu-clock cgroup=" + web.path + "/cgroup.procs": "there is no cgroup",
		"cpu-clock cgroup=web":                           "absolute",
		"cpu-clock pid=1 cgroup=" + web.path:             "exclude each other",
		"wait cgroup=" + threaded.path:                   "threaded",
	} {
		if err := m.Try("ctl", "new bad "+definition); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", definition, err, says)
		}
	}
}

func TestWaitFollowsProcessesInAndOutOfACgroup(t *testing.T) {
	t.Parallel()
	top := newCgroup(t)
	inside, outside := top.child("inside"), top.child("outside")
	m := mountOnCgroup(t, top)
	m.Ctl("new w wait cgroup=%s", inside.path)

	waits := startGated(t, inside.holding(exec.Command(buildShared(t, "waits.c"), "sleeps")))
	waits.finish()
	checkWaited(t, m, waits, "long_nap", "long_nap")

	deadlock := startDeadlock(t)
	inside.adopt(deadlock.PID)
	const blocked = "counters/w/under/sell/samples"
	Eventually(t, "a process that was moved in asleep shows", func() bool { return m.Int(blocked) > 0 })
	outside.adopt(deadlock.PID)
	Eventually(t, "nothing waits in the cgroup", func() bool { return m.Int("counters/w/samples") == readLater(m, "counters/w/samples") })
}

// inContainer returns a command that runs in a container, where the files of dir are in /opt/boxed.
func inContainer(t testing.TB, dir string, argv ...string) *exec.Cmd {
	t.Helper()
	need.Root(t)
	cmd := exec.Command("sh", append([]string{WorkloadPath(t, "shared/container.sh"), dir}, argv...)...)
	cmd.Env = append(testEnvironment(), raceOptions(t, OpenDir(t)))
	return cmd
}

func copyInto(t testing.TB, dir string, files ...string) {
	t.Helper()
	StartChild(t, exec.Command("cp", append(files, dir)...)).Wait()
}

func TestProgramsInAContainerHaveTheSameNames(t *testing.T) {
	t.Parallel()
	built := func(source string, flags ...string) func(testing.TB) string {
		return func(t testing.TB) string { return filepath.Dir(BuildWorkload(t, "gcc", source, flags...)) }
	}
	script := func(runtime, source string) func(testing.TB) string {
		return func(t testing.TB) string {
			need.Program(t, runtime)
			dir := OpenDir(t)
			copyInto(t, dir, WorkloadPath(t, source))
			return dir
		}
	}
	for _, c := range []struct {
		name    string
		files   func(testing.TB) string
		command string // with DIR for where the files are
		methods []string
	}{
		{"native", built("shared/owned.c", "-DWORK=work"), "DIR/owned 300", []string{"work", "main"}},
		{"no build id", built("shared/owned.c", "-DWORK=work", "-Wl,--build-id=none"), "DIR/owned 300", []string{"work", "main"}},
		{"jitdump", built("jit/toyjit.c"), "DIR/toyjit dump 4 60 60 60", []string{"alpha", "beta", "gamma"}},
		{"node", script("node", "jit/cart.js"), "node --perf-basic-prof --interpreted-frames-native-stack DIR/cart.js 1", []string{"fib", "priceCart", "taxCart"}},
		{"java", func(t testing.TB) string {
			dir := OpenDir(t)
			Must(t, os.CopyFS(dir, os.DirFS(JavaClasses(t))))
			return dir
		}, "java -XX:-UsePerfData -cp DIR Busy", []string{"Busy.mix", "Busy.main"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, top := c.files(t), newCgroup(t)
			host, box := top.child("host"), top.child("box")
			m := mountOnCgroup(t, top)
			// The container goes first, so that nothing is known of its files from outside.
			StartChild(t, box.holding(inContainer(t, dir, strings.Fields(strings.ReplaceAll(c.command, "DIR", "/opt/boxed"))...))).Wait()
			name := filepath.Base(strings.Fields(c.command)[0])
			inside := m.Rows("cgroup/" + box.element() + "/process/" + name + "/methods")

			argv := strings.Fields(strings.ReplaceAll(c.command, "DIR", dir))
			plain := exec.Command(argv[0], argv[1:]...)
			plain.Dir = dir
			child := StartChild(t, host.holding(plain))
			child.Wait()
			outside := m.Rows("cgroup/" + host.element() + "/methods")
			os.Remove(fmt.Sprintf("/tmp/perf-%d.map", child.PID))
			os.Remove(fmt.Sprintf("/tmp/jit-%d.dump", child.PID))
			for _, method := range c.methods {
				in, out := TotalShare(inside, method), TotalShare(outside, method)
				t.Logf("%s: %.1f%% inside, %.1f%% outside", method, in, out)
				if in < 15 || math.Abs(in-out) > 15 {
					t.Errorf("%s differs; inside:\n%s\noutside:\n%s", method, inside, outside)
				}
			}
			row := m.Rows("cgroup/" + box.element() + "/process/" + name + "/processes").Top()
			if got := m.Status(row.Path + "/status")["ns_pid"]; got != "1" || row.PID == 1 {
				t.Errorf("process %d has the ns_pid %q, want 1", row.PID, got)
			}
			if got, has := m.Status(fmt.Sprintf("process/%d/status", child.PID))["ns_pid"]; has {
				t.Errorf("a process in no container has the ns_pid %q", got)
			}
		})
	}
}

func TestProbeOnBriefProcessesInAContainer(t *testing.T) {
	t.Parallel()
	group := newCgroup(t)
	m := mountOnCgroup(t, group)
	box := startGated(t, group.holding(inContainer(t, filepath.Dir(buildShared(t, "calls.c", "-Wl,--build-id=none")), "sh", "-c",
		"/opt/boxed/calls 10; echo finished; read go")))
	members, err := os.ReadFile(group.dir + "/cgroup.procs")
	Must(t, err)
	pid := slices.DeleteFunc(strings.Fields(string(members)), func(pid string) bool { return pid == fmt.Sprint(box.PID) })[0]
	m.Ctl("new calls uprobe:/proc/%s/root/opt/boxed/calls:probed cgroup=%s", pid, group.path)
	// The daemon sees none of the processes alive, and must find their file through the shell that started them.
	m.Daemon.Signal(syscall.SIGSTOP)
	box.say("")
	box.AwaitOutput("finished")
	m.Daemon.Signal(syscall.SIGCONT)
	if count, methods := m.Int("counters/calls/count"), m.Rows("counters/calls/methods"); count != callers*10 || Share(methods, "probed") < 95 {
		t.Errorf("counted %d of %d calls, in:\n%s", count, callers*10, methods)
	}
}

func TestDaemonInAContainer(t *testing.T) {
	t.Parallel()
	program := buildShared(t, "owned.c", "-DWORK=boxed_work")
	dir, group := filepath.Dir(program), newCgroup(t)
	copyInto(t, dir, ProffsPath(), BuildWorkload(t, "gcc", "jit/toyjit.c"))
	StartChild(t, exec.Command(buildShared(t, "owned.c", "-DWORK=host_work"), "300000"))
	box := StartChild(t, group.holding(inContainer(t, dir, "bash", "-ec", `
		PATH=/opt/boxed:$PATH
		proffs mount --session-dir /tmp/sessions /tmp/prof
		cd /tmp/prof
		mkdir /sys/fs/cgroup/job
		trap 'rmdir /sys/fs/cgroup/job' EXIT
		echo new job cpu-clock hz=999 cgroup=/job > ctl
		echo new calls uprobe:/opt/boxed/owned:boxed_work > ctl
		sh -c 'echo $$ > /sys/fs/cgroup/job/cgroup.procs; exec owned 300'
		(cd /tmp; toyjit dump 2 100 50 50 > /dev/null)
		grep '' processes cgroups stacks counters/job/{cgroups,methods} counters/calls/count process/0/stacks process/toyjit/methods
		printf 'reset\nshutdown\n' > ctl`)))
	box.Wait()
	for _, pattern := range []string{
		`processes:.* 0 \[outside\]`, `processes:.* \d{1,3} owned`, `cgroups:.* /job`, `counters/job/cgroups:.* 100.00 /job`,
		`stacks:_start;.*;main;boxed_work \d+`, `counters/job/methods:.* boxed_work`, `counters/calls/count:1`, `process/toyjit/methods:.* alpha`,
	} {
		if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(box.Output()) {
			t.Errorf("no line is %s", pattern)
		}
	}
	if slices.ContainsFunc([]string{"host_work", group.path}, func(name string) bool { return strings.Contains(box.Output(), name) }) {
		t.Error("it shows a name from outside")
	}
	if t.Failed() {
		t.Log(box.Output())
	}
}
