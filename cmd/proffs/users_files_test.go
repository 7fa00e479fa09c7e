package main

// Files with which a user could have the daemon read for them, or mislead it about others' programs.

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAUsersFileDoesNotNameAnothersWithItsBuildID(t *testing.T) {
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
	build := func(name string) string {
		return buildC(t, "named.c", "-DNAME="+name, "-Wl,--build-id=0x1122334455667788")
	}
	forged, actual := build("forged"), build("actual")
	Must(t, os.Chown(forged, uidAlice, uidAlice))
	methods := RunRows(t, 0, "--", "sh", "-ec", `unshare --mount sh -ec 'mount --bind "$0" "$1"; "$1"' "$0" "$1"; "$1"`, forged, actual)
	wantNear(t, methods, "the real program", Share(methods, "actual"), 50, 5)
}

func TestAUsersProgramGetsNoNamesFromAClosedDebugFile(t *testing.T) {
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
			program, NeedProgram(t, "objcopy"))
		split.Dir = filepath.Dir(program)
		Must(t, os.Chown(program, uidAlice, uidAlice))
		StartChild(t, split).Wait()
		l.run(uidAlice, "%s 100", program)
		got := shellAs(t, m, uidAlice, nil, `cat process/"$1"/{lines,stacks}`, name)
		if strings.Contains(got, name+"_work") != c.named || samplesOf(t, m, uidAlice, "process/"+name) == 0 {
			t.Errorf("%s: want names %v, got:\n%s", name, c.named, got)
		}
	}
}
