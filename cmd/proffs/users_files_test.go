package main

// Files with which a user could have the daemon read for them, or mislead it about others' programs.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func TestAUsersFileDoesNotNameAnothersWithItsBuildID(t *testing.T) {
	t.Parallel()
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	build := func(name string) string {
		return buildShared(t, "owned.c", "-DWORK="+name, "-Wl,--build-id=0x1122334455667788")
	}
	forged, actual := build("forged"), build("actual")
	Must(t, os.Chown(forged, uidAlice, uidAlice))
	l.run(uidAlice, "%s 100", forged)
	m.Read("methods")
	l.run(0, "%s 100", actual)
	if all := m.Rows("methods"); Share(all, "actual") == 0 || Share(all, "forged") == 0 {
		t.Errorf("each program should have its own names:\n%s", all)
	}
}

func TestAUsersFileMountedOverAProgramDoesNotNameIt(t *testing.T) {
	t.Parallel()
	build := func(name string) string {
		return buildC(t, "named.c", "-DNAME="+name, "-Wl,--build-id=0x1122334455667788")
	}
	forged, actual := build("forged"), build("actual")
	Must(t, os.Chown(forged, uidAlice, uidAlice))
	methods := RunRows(t, 0, "--", "sh", "-ec", `unshare --mount sh -ec 'mount --bind "$0" "$1"; "$1"' "$0" "$1"; "$1"`, forged, actual)
	wantNear(t, methods, "the real program", TotalShare(methods, "actual"), 50, 5)
}

// The real program is mapped first, but the forged one is sampled first.
func TestAForgedCopyDoesNotNameAProgramThatWaits(t *testing.T) {
	t.Parallel()
	build := func(name string) string {
		return buildC(t, "named.c", "-static", "-DNAME="+name, "-Wl,--build-id=0x1122334455667788")
	}
	forged, actual := build("forged"), build("actual")
	Must(t, os.Chown(forged, uidAlice, uidAlice))
	for name, runForged := range map[string]string{
		"in a mount namespace": `unshare --mount sh -ec 'mount --bind "$0" "$1"; "$1"' "$0" "$1"`,
		"in another root":      `mkdir -p "jail${1%/*}"; cp -p "$0" "jail$1"; chroot jail "$1"`,
	} {
		t.Run(name, func(t *testing.T) {
			// At this rate the real one's start, which would have it read first, is seldom sampled.
			methods := RunRows(t, 0, "--hz", "199", "--", "sh", "-ec",
				`cd "$2"; mkfifo said; { read -r _ <said; `+runForged+`; echo; } | "$1" wait >said`, forged, actual, t.TempDir())
			if Share(methods, "actual") < 35 {
				t.Errorf("the real program has lost its names:\n%s", methods)
			}
		})
	}
}

func TestFilesThatAProgramNamesAreOpenedWithItsUsersRights(t *testing.T) {
	t.Parallel()
	need.Program(t, "dwz")
	const (
		split   = `mkdir dir; objcopy --only-keep-debug "$0" dir/p.debug; objcopy -S --add-gnu-debuglink=dir/p.debug "$0"; `
		mounted = split + `mount --bind dir /usr/lib/debug; `
		beside  = split + `mv dir .debug; ln -s .debug dir; `
		// dwz moves the function's name, which is then nowhere else.
		moved = `mkdir dir; cp "$0" twin; dwz -m "$PWD/dir/p.debug" "$0" twin; objcopy -N "${0##*/}_work" "$0"; `
		hers  = `chown "$1" "$0"; `
	)
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	for name, c := range map[string]struct {
		script string
		runner int
		named  bool
	}{
		"mount_open":   {mounted, uidAlice, true},
		"mount_closed": {mounted + hers + `chmod 700 dir`, uidAlice, false},
		"mount_forged": {mounted + `chown "$1" dir/p.debug`, uidAlice, false},
		"beside_hers":  {beside + `chmod 700 dir; chown "$1" dir`, uidAlice, true},
		"beside_shut":  {beside + `chmod 700 dir`, uidAlice, false},
		"beside_roots": {beside + `chmod 700 dir`, 0, true},
		"alt_open":     {moved + hers, uidAlice, true},
		"alt_closed":   {moved + hers + `chmod 600 dir/p.debug`, uidAlice, false},
		"alt_by_root":  {moved + hers + `chmod 600 dir/p.debug`, 0, false},
	} {
		program := buildNamed(t, name)
		script := strings.TrimSuffix(c.script, "; ")
		l.run(0, `unshare --mount sh -ec 'cd "${0%%/*}"; umask 22; %s; exec setpriv --reuid=%d --regid=%[2]d --clear-groups "$0" 300' %s %d`,
			script, c.runner, program, uidAlice)
		m.Ctl("save settled replace") // which waits for late names
		got := m.Read("process/" + name + "/lines")
		if strings.Contains(got, name+"_work") != c.named || m.Int("process/"+name+"/samples") == 0 {
			t.Errorf("%s: want names %v, got:\n%s", name, c.named, got)
		}
	}
}

func TestAUsersProgramGetsNoNamesFromAClosedDebugFile(t *testing.T) {
	t.Parallel()
	l := startLauncher(t)
	m := MountOn(t, l.PID)
	for name, c := range map[string]struct {
		script string
		named  bool
	}{
		"closed": {`chmod 600 p.debug`, false},
		"linked": {`mkdir -m 700 shut; mv p.debug shut; ln -s shut/p.debug .`, false},
		"open":   {`chmod 644 p.debug`, true},
		"own":    {`mv p.debug mine; chmod 600 mine; chown --reference="$0" mine; ln -s mine p.debug`, true},
	} {
		program := buildNamed(t, name)
		split := exec.Command("sh", "-ec", `"$1" --only-keep-debug "$0" p.debug; "$1" -S --add-gnu-debuglink=p.debug "$0"; `+c.script,
			program, need.Program(t, "objcopy"))
		split.Dir = filepath.Dir(program)
		Must(t, os.Chown(program, uidAlice, uidAlice))
		StartChild(t, split).Wait()
		l.run(uidAlice, "%s 100", program)
		settledRows(t, m, "lines")
		got := shellAs(t, m, uidAlice, nil, `cat process/"$1"/{lines,stacks}`, name)
		if strings.Contains(got, name+"_work") != c.named || samplesOf(t, m, uidAlice, "process/"+name) == 0 {
			t.Errorf("%s: want names %v, got:\n%s", name, c.named, got)
		}
	}
}
