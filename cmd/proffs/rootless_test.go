package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// Locked memory for rings is counted by uid, so each test has a user of its own, and so has each run of the tests.
func unusedUID(offset int) int { return 100_000_000 + os.Getpid()*10 + offset }

func needDefaultParanoia(t testing.TB) {
	t.Helper()
	level, err := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	Must(t, err)
	need.That(t, string(level) == "2\n", "the sysctl kernel.perf_event_paranoid at 2")
}

// asRootlessUser runs a script as a user who may lock 64 KiB, in namespaces whose /dev/fuse has the given mode.
func asRootlessUser(t testing.TB, uid int, fuseMode, script string, args ...string) string {
	t.Helper()
	needDefaultParanoia(t)
	need.Program(t, "fusermount3")
	need.Program(t, "setpriv")
	return ShellInNamespace(t, `
		uid=$1 mode=$2 script=$3; shift 3
		mkdir dev; mount -t tmpfs dev dev
		mknod -m "$mode" dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
		{ cat /etc/passwd; echo "tester:x:$uid:$uid::$PWD:/bin/sh"; } > dev/passwd; mount --bind dev/passwd /etc/passwd
		ulimit -l 64
		HOME=$PWD XDG_STATE_HOME= LC_ALL=C setpriv --reuid="$uid" --regid="$uid" --clear-groups bash -ec "$script" script "$@" 2>&1`,
		append([]string{fmt.Sprint(uid), fuseMode, script}, args...)...)
}

func expectLines(t testing.TB, output string, patterns ...string) {
	t.Helper()
	var missing []string
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(output) {
			missing = append(missing, pattern)
		}
	}
	if missing != nil {
		t.Errorf("no lines are\n%s\nin:\n%s", strings.Join(missing, "\n"), output)
	}
}

func TestMountWithoutRoot(t *testing.T) {
	t.Parallel()
	output := asRootlessUser(t, unusedUID(0), "666", `
		proffs mount prof
		"$1" 500
		grep '' prof/{status,stacks}
		proffs run --report programs -- "$1" 100 2>&1 | sed 's/^/beside:/'
		for event in sched:sched_switch "uprobe:$1:work" "wait pid=$$" context-switches "cpu-clock cgroup=/" \
			"cpu-clock kernel=on" "cpu-clock pid=1"; do
			echo "new refused $event" > prof/ctl || cat prof/error
		done
		for ((i = 0; i < 60; i++)); do echo "new c$i cpu-clock" > prof/ctl || { cat prof/error; break; }; done
		echo save mine > prof/ctl

		kill -9 "$(awk '$1 == "pid" { print $2 }' prof/status)"
		while [ -e prof/ctl ]; do sleep 0.01; done
		proffs mount prof
		echo "again $(ls prof/sessions)"
		"$1" 100
		fusermount3 -u prof
		until proffs cat previous/samples &> /dev/null; do sleep 0.01; done
		echo "saved $(ls .local/state/proffs | xargs)"`, buildShared(t, "owned.c", "-DWORK=work"))
	expectLines(t, output,
		`prof/status:scope own processes.*CAP_PERFMON.*perf_event_paranoid.*`, `prof/status:kernel off`, `prof/status:lost 0`,
		`prof/stacks:_start;.*;main;work \d\d`,
		`new refused sched:sched_switch: .*CAP_.*`, `new refused uprobe:.*: .*CAP_.*`,
		`new refused wait pid=\d+: .*perf_event_paranoid to 1.*`, `new refused context-switches: .*perf_event_paranoid to 1.*`,
		`new refused cpu-clock cgroup=/: .*perf_event_paranoid to 0.*`, `new refused cpu-clock kernel=on: .*CAP_PERFMON.*`,
		`new refused cpu-clock pid=1: .*another user's.*`, `new c\d+ cpu-clock: .*ulimit -l.*perf_event_mlock_kb.*`,
		`beside:.* owned`, `again mine`, `saved mine.proffs past previous.proffs`)
}

func TestMountWithoutRootSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	expectLines(t, asRootlessUser(t, unusedUID(1), "600", `! proffs mount prof`), `.*/dev/fuse.*fuse3.*`)
	expectLines(t, asRootlessUser(t, unusedUID(1), "666", `! proffs mount /usr/share`), `.*fusermount3.*a directory that you own.*`)
	// go-fuse looks in /bin, whatever the PATH.
	withoutHelper := ShellInNamespace(t, `
		mkdir dev; mount -t tmpfs dev dev
		mknod -m 666 dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
		for helper in $(type -ap fusermount3 fusermount); do mount --bind /etc/passwd "$helper"; done
		! HOME=$PWD setpriv --reuid="$1" --regid="$1" --clear-groups proffs mount prof 2>&1`, fmt.Sprint(unusedUID(1)))
	expectLines(t, withoutHelper, `.*install the fuse3 package.*`)
}

// RHEL has fusermount without fusermount3 unless fuse3 is installed.
func TestOlderHelperMountsAndUnmounts(t *testing.T) {
	t.Parallel()
	needDefaultParanoia(t)
	helper := need.Program(t, "fusermount3")
	output := ShellInNamespace(t, `
		mkdir dev; mount -t tmpfs dev dev
		mknod -m 666 dev/fuse c 10 229; mount --bind dev/fuse /dev/fuse
		{ cat /etc/passwd; echo "tester:x:$1:$1::$PWD:/bin/sh"; } > dev/passwd; mount --bind dev/passwd /etc/passwd
		cp -p "$2" dev/fusermount; mount --bind /etc/passwd "$2"
		PATH=$PWD/dev:$PATH HOME=$PWD XDG_STATE_HOME= setpriv --reuid="$1" --regid="$1" --clear-groups bash -ec '
			proffs mount prof
			daemon=$(sed -n "s/^pid //p" prof/status)
			kill -9 $daemon
			while cat prof/status; do sleep 0.05; done >/dev/null 2>&1
			proffs mount prof
			echo "mounts $(grep -c $PWD/prof /proc/mounts)"
			echo shutdown >prof/ctl
			while grep -q $PWD/prof /proc/mounts; do sleep 0.05; done' 2>&1`, fmt.Sprint(unusedUID(6)), helper)
	expectLines(t, output, `mounts 1`)
}

func TestRunWithoutRoot(t *testing.T) {
	t.Parallel()
	program := buildShared(t, "owned.c", "-DWORK=work")
	output := asRootlessUser(t, unusedUID(2), "600", `
		proffs run --save one -o stacks.folded -- "$1" 1000
		cat stacks.folded
		proffs cat one/counters/default/status
		proffs run --event page-faults --report programs -- "$1" 1
		proffs run --event wait -- true || echo "exit $?"`, program)
	expectLines(t, output, `_start;.*;main;work \d{3,4}`, `kernel off`, `truncated \d`, `.* owned`, `.*wait.*perf_event_paranoid to 1.*`, `exit 125`)
}

func TestRunWithoutRootNamesGeneratedCode(t *testing.T) {
	t.Parallel()
	needDefaultParanoia(t)
	classes := JavaClasses(t)
	toyjit := BuildWorkload(t, "gcc", "jit/toyjit.c")
	for method, argv := range map[string][]string{
		"Busy.mix": {"java", "-XX:-UsePerfData", "-cp", classes, "Busy"},
		"alpha":    {"sh", "-c", `cd "$1" && exec "$0" dump 2 200 20 20`, toyjit, filepath.Dir(toyjit)},
	} {
		if methods := RunRows(t, unusedUID(3), append([]string{"--"}, argv...)...); Share(methods, method) < 40 {
			t.Errorf("want mostly %s:\n%s", method, methods)
		}
	}
}
