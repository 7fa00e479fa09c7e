package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/testdata/need"
)

// Users and a group that need no entry in /etc/passwd.
const (
	uidAlice = 61001 + iota
	uidBob
	uidCarol
	gidProfilers
)

// shellAs runs a script in the mount's directory, and returns all that it prints. Its exit status is not checked.
func shellAs(t testing.TB, m *Mount, uid int, groups []uint32, script string, args ...string) string {
	t.Helper()
	cmd := AsUser(uid, exec.Command("bash", append([]string{"-c", `cd "$0" && ` + script, m.Dir}, args...)...))
	cmd.SysProcAttr.Credential.Groups = groups
	cmd.Env = append(testEnvironment(), "LC_ALL=C")
	shell := StartChild(t, cmd)
	shell.Ended()
	return shell.Output()
}

// buildNamed builds owned.c as a program called NAME that spins in NAME_work, with its source beside it.
func buildNamed(t testing.TB, name string) string {
	t.Helper()
	dir := OpenDir(t) // other users may not be able to enter the checkout
	source, program := filepath.Join(dir, "owned.c"), filepath.Join(dir, name)
	copyInto(t, dir, WorkloadPath(t, "shared/owned.c"))
	toolOutput(t, "gcc", "-O1", "-pthread", "-g", "-DWORK="+name+"_work", "-I", WorkloadPath(t, "shared"), "-o", program, source)
	return program
}

// launcher is a root shell, so that a counter can cover the workloads of several users and none of the readers.
type launcher struct {
	gated
	jobs int
}

func startLauncher(t testing.TB) *launcher {
	t.Helper()
	need.Root(t)
	need.Program(t, "setpriv")
	cmd := exec.Command("sh", "-c", `echo ready; while read -r job; do eval "$job" < /dev/null; done`)
	cmd.Dir = OpenDir(t)
	return &launcher{gated: startGated(t, cmd)}
}

func (l *launcher) run(uid int, format string, args ...any) {
	l.t.Helper()
	l.jobs++
	l.say(fmt.Sprintf("setpriv --reuid=%d --regid=%[1]d --clear-groups %s; echo job %d ended with $?", uid, fmt.Sprintf(format, args...), l.jobs))
	l.AwaitOutput(fmt.Sprintf("job %d ended", l.jobs))
	l.AwaitOutput(fmt.Sprintf("job %d ended with 0\n", l.jobs))
}

// readEverything prints each listing, and each file with its size, down to the views of all rows. Files that tell
// the time are left to readClocks.
const readEverything = `
	show() { for f; do echo "== $f"; { stat -L -c '%s %b %h' /dev/stdin; cat; } < "$f"; done; }
	view() {
		show "$1"/{samples,value,stacks} "$1"/{processes,programs,threads,images,methods,cpus,cgroups,tiers,lines}{,.json}
		sed 's/, taken over [^<]*//' "$1"/flame.svg
		ls "$1"/{,process,thread,image,method,cpu,cgroup,tier,under,subtree,time,last,vs}
	}
	ls . counters jit jit/* sessions aot counters/default/aot; show help events ctl log jit/*/{status,code,loads}
	for counter in counters/*; do
		view $counter; show $counter/{ctl,status,count} $counter/process/[0-9]*/status $counter/vs/saved/methods
		for row in $counter/{process,tier,cgroup}/*; do show "$row"/{samples,methods,stacks}; done
	done
	show counters/default/method/*_work/{callers,source,asm} sessions/saved/methods error`

const readClocks = `cat status counters/*/timeline{,.json} last/1h/methods; for f in counters/*/pprof; do gzip -dc $f | tr -c '[:print:]' '\n'; done`

func TestAUserLearnsNothingOfOthers(t *testing.T) {
	t.Parallel()
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	mine, secret, toyjit := buildNamed(t, "mine"), buildNamed(t, "secret"), BuildWorkload(t, "gcc", "jit/toyjit.c")
	secretJIT := filepath.Join(filepath.Dir(toyjit), "secretjit")
	Must(t, os.Link(toyjit, secretJIT))
	stripped := buildNamed(t, "secretbare") // which gets a hint
	StartChild(t, exec.Command("strip", stripped)).Wait()
	m.Ctl("new faults page-faults period=1 stack-bytes=4K pid=%d", l.PID)
	m.Ctl("new probe uprobe:%s:secret_work pid=%d", secret, l.PID)
	m.Ctl("new waits wait pid=%d", l.PID)
	m.Ctl("save saved")

	l.run(uidAlice, "%s 200", mine)
	l.run(uidAlice, "%s dump 1 100 50 50", toyjit)
	settledRows(t, m, "lines")
	before := shellAs(t, m, uidAlice, nil, readEverything)

	group := newCgroup(t).child("secret")
	group.adopt(l.PID)
	for _, uid := range []int{uidBob, 0} {
		l.run(uid, "%s 150", secret)
		l.run(uid, "%s 50", stripped)
		l.run(uid, "%s dump 1 50 20 20", secretJIT)
	}
	t.Cleanup(l.Kill) // before the cgroup goes
	if m.Try("ctl", "new secret secret") == nil {
		t.Fatal("root's command did not fail")
	}
	rootReads := StartChild(t, exec.Command("sh", "-c", `cd "$0"; while :; do cat methods stacks status process/*/status; ls process jit; done > /dev/null`, m.Dir))
	after := shellAs(t, m, uidAlice, nil, readEverything)
	clocks := shellAs(t, m, uidAlice, nil, readClocks)
	rootReads.Kill()

	times := regexp.MustCompile(`\b\d{10}\b`)
	if diff := cmp.Diff(strings.Split(times.ReplaceAllString(before, "T"), "\n"), strings.Split(times.ReplaceAllString(after, "T"), "\n")); diff != "" {
		t.Errorf("the work of others changed what a user reads:\n%s", diff)
	}
	kernelAddress := `\b(0x)?ffff[0-9a-f]{12}\b|\b1844674\d{13}\b`
	leaks := regexp.MustCompile(`.{0,80}(secret|asm_exc_page_fault|do_syscall_64|memory_bytes [0-9]|` + kernelAddress + `).{0,80}`)
	for _, leak := range leaks.FindAllString(after+clocks, 5) {
		t.Errorf("a user can read: %s", leak)
	}
	for _, want := range []string{"main;mine_work", "alpha", ";[kernel] ", "ctl: Permission denied", "log: Permission denied",
		"count: Permission denied", "'sessions': Permission denied", "vs/saved/methods: Permission denied",
		"'aot': Permission denied", "default/aot': Permission denied", "SPIN(ms)"} {
		if !strings.Contains(after, want) {
			t.Errorf("a user's reading lacks %q", want)
		}
	}
	if all := m.Rows("methods"); Share(all, "secret_work") == 0 || Share(all, "mine_work") == 0 {
		t.Errorf("root does not see both:\n%s", all)
	}

	// Another's name answers as one that does not exist.
	jitPID := fmt.Sprint(m.Rows("process/secretjit/processes").Top().PID)
	for there, absent := range map[string]string{
		"process/" + jitPID: "process/4194303", "thread/" + jitPID: "thread/4194303", "jit/" + jitPID: "jit/4194303",
		"process/" + fmt.Sprint(l.PID): "process/4194302", "process/secret": "process/sacred", "image/secret": "image/sacred",
		"method/secret_work": "method/sacred_work", "under/do_syscall_64": "under/do_syscall_46",
		"cgroup/" + group.element(): "cgroup/" + strings.Replace(group.element(), "secret", "sacred", 1),
	} {
		ask := func(path string) string {
			answer := shellAs(t, m, uidAlice, nil, `cat "$1"/{samples,methods,processes,status}; ls "$1"`, path)
			return strings.ReplaceAll(answer, path, "PATH")
		}
		if diff := cmp.Diff(ask(absent), ask(there)); diff != "" {
			t.Errorf("%s is told from %s:\n%s", there, absent, diff)
		}
	}
}

func samplesOf(t testing.TB, m *Mount, uid int, view string) int64 {
	t.Helper()
	var samples int64
	if _, err := fmt.Sscan(shellAs(t, m, uid, nil, `cat "$1"/samples`, view), &samples); err != nil {
		t.Fatalf("%s as %d: %v", view, uid, err)
	}
	return samples
}

func TestOwnersOfSetuidAndChangingProcesses(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) { // only a whole-machine counter follows a setuid program
		return
	}
	m := MountWith(t, Setup{Options: "hz = 999"})
	setuid, brief, changer := buildNamed(t, "setuid"), buildNamed(t, "brief"), buildNamed(t, "changer")
	Must(t, os.Chmod(setuid, 0o755|os.ModeSetuid))

	staying := startGated(t, AsUser(uidAlice, exec.Command(setuid, "100", "stay")))
	status := fmt.Sprintf("process/%d/status", staying.PID)
	if got := m.Status(status); got["state"] != "running" || got["name"] != "setuid" {
		t.Errorf("to root, a live setuid program is %v", got)
	}
	if got := shellAs(t, m, uidAlice, nil, "cat "+status); strings.Contains(got, "setuid") {
		t.Errorf("its user reads:\n%s", got)
	}
	staying.finish()

	// Root's programs, started by a user's shell, that are gone before the daemon can ask whose they are.
	shell := startGated(t, AsUser(uidAlice, exec.Command("sh", "-c",
		`echo ready; read go; "$0" 5 exec "$1" 20; echo status $?; read go`, setuid, brief)))
	m.Int("samples")
	m.Daemon.Signal(syscall.SIGSTOP)
	shell.say("")
	shell.AwaitOutput("status 0")
	m.Daemon.Signal(syscall.SIGCONT)

	changing := startGated(t, exec.Command(changer, "100", fmt.Sprint(uidAlice)))
	m.Int("samples")
	changing.say("")
	changing.AwaitOutput("ready\nready\n")
	m.Ctl("stop")
	m.Ctl("start") // reads all owners again

	for _, method := range []string{"setuid_work", "brief_work", "changer_work"} {
		if root, user := m.Int("under/"+method+"/samples"), samplesOf(t, m, uidAlice, "under/"+method); root == 0 || user != 0 {
			t.Errorf("%s: root sees %d samples and the user %d, want some and none", method, root, user)
		}
	}
}

func TestAUsersBriefProcessesAreTheirs(t *testing.T) {
	t.Parallel()
	brief := buildNamed(t, "brief")
	need.Root(t)
	// Each has a parent that is as brief.
	shell := startGated(t, AsUser(uidAlice, exec.Command("sh", "-c",
		`echo ready; while read go; do for i in $(seq 40); do sh -c '"$0" 3; :' "$0"; done; echo ran $go; done`, brief)))
	m := MountOn(t, shell.PID)
	shell.say("first")
	shell.AwaitOutput("ran first")
	m.Daemon.Signal(syscall.SIGSTOP)
	shell.say("unwatched")
	shell.AwaitOutput("ran unwatched")
	m.Daemon.Signal(syscall.SIGCONT)
	own, all, others := samplesOf(t, m, uidAlice, "."), m.Int("samples"), samplesOf(t, m, uidBob, ".")
	if all < 100 || own != all || others != 0 {
		t.Errorf("of %d samples, their user sees %d and another %d", all, own, others)
	}
}

func TestWhoControls(t *testing.T) {
	t.Parallel()
	program := buildNamed(t, "work")
	work := startGated(t, exec.Command(program, "1", "stay"))
	m := MountWith(t, Setup{
		PIDs: []int{work.PID}, Config: fmt.Sprintf("group = '%d'", gidProfilers), Env: []string{fmt.Sprint("SUDO_UID=", uidAlice)},
	})
	m.Ctl("new w wait pid=%d", work.PID)
	readLater(m, "counters/w/samples")
	const script = `echo "save $1" > ctl && cat ctl log counters/w/count sessions/$1/status > /dev/null && echo controls; cat counters/w/stacks error`
	member := []uint32{7, gidProfilers}
	for name, c := range map[string]struct {
		uid      int
		groups   []uint32
		controls bool
	}{
		"sudo": {uidAlice, nil, true}, "member": {uidBob, member, true}, "primary": {gidProfilers, nil, true},
		"member-without-the-group": {uidBob, nil, false}, "other": {uidCarol, []uint32{7}, false},
	} {
		got := shellAs(t, m, c.uid, c.groups, script, name)
		if strings.Contains(got, "controls\n") != c.controls || strings.Contains(got, "do_syscall_64") != c.controls ||
			strings.Contains(got, "Permission denied") == c.controls {
			t.Errorf("%s: want control %v, got:\n%s", name, c.controls, got)
		}
	}

	// A path is opened with the writer's rights, which a counter keeps for its next start.
	probe := func(uid int, groups []uint32, path string) string {
		return shellAs(t, m, uid, groups, `echo "new p uprobe:$1:work_work paused" > ctl && echo taken || cat error`, path)
	}
	Must(t, os.Chown(program, 0, gidProfilers))
	Must(t, os.Chmod(program, 0o750))
	for _, path := range []string{program, fmt.Sprintf("/proc/%d/exe", work.PID), "/proc/self/exe"} {
		if got := probe(uidAlice, nil, path); !strings.Contains(got, "Permission denied") {
			t.Errorf("a probe on %s, which the writer cannot read, gave:\n%s", path, got)
		}
	}
	if got := probe(uidBob, member, program); got != "taken\n" {
		t.Errorf("a probe on a file of the writer's group gave:\n%s", got)
	}
	m.Ctl("start p")
}

func TestSourceIsOnlyWhatTheReaderCouldOpen(t *testing.T) {
	t.Parallel()
	dir := OpenDir(t)
	source, program := dir+"/closed.c", dir+"/closed"
	Must(t, os.WriteFile(source, []byte("int main(void) {\n\tfor (volatile long i = 0; i < 200000000; i++) {} // the password\n}\n"), 0o600))
	StartChild(t, exec.Command(need.Program(t, "gcc"), "-g", "-o", program, source)).Wait()
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	l.run(uidAlice, "%s", program)
	settledRows(t, m, "lines")
	if got := m.Read("method/main/source"); !strings.Contains(got, "the password") {
		t.Errorf("root reads:\n%s", got)
	}
	if got := shellAs(t, m, uidAlice, nil, "cat method/main/{source,asm} error"); strings.Contains(got, "the password") || !strings.Contains(got, "closed.c") {
		t.Errorf("a user who may not open the source reads:\n%s", got)
	}
}

// It floods the machine, so it runs alone.
func TestOneUserCannotStarveTheOthers(t *testing.T) {
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	l.run(uidBob, "%s 100", buildNamed(t, "work"))
	greedy := AsUser(uidAlice, exec.Command("bash", "-c", `
		cd "$0"
		for ((open = 0; open < 1000; open++)); do exec {fd}< help || break; done
		echo "held $open"; read go`, m.Dir))
	input, err := greedy.StdinPipe()
	Must(t, err)
	defer input.Close()
	holder := StartChild(t, greedy)
	holder.AwaitOutput("held ")
	if strings.Contains(holder.Output(), "held 1000") {
		t.Error("a user's open files have no limit")
	}
	StartChild(t, AsUser(uidCarol, exec.Command("bash", "-c",
		`cd "$0"; for i in {1..20}; do while :; do read -r < flame.svg; done & done; echo querying; wait`, m.Dir))).AwaitOutput("querying")

	m.Ctl("new faults page-faults pid=%d", l.PID)
	if m.Int("samples") == 0 || samplesOf(t, m, uidBob, ".") == 0 {
		t.Error("root or another user got no samples")
	}
	holder.Kill()
	Eventually(t, "the greedy user can read again", func() bool { return shellAs(t, m, uidAlice, nil, "cat samples") == "0\n" })
}
