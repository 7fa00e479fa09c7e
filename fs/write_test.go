package fs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proffs/proffs/fs/testdata/fake"
)

func TestShellsWriteCommands(t *testing.T) {
	c := fake.With(fake.Empty())
	m := mount(t, fakeTree(t, c))
	for _, m.shell = range []string{"bash", "dash"} {
		for _, test := range []struct{ script, prints, runs string }{
			{`echo stop >ctl; echo start >>ctl; echo reset >counters/default/ctl`, "", `Stop[] Start[] Reset["default"]`},
			{`echo 'save a' | tee ctl; echo stop | dd of=ctl conv=fsync status=none; echo start 1<>ctl`, "save a\n", `Save["a" "false"] Stop[] Start[]`},
			{`cat ctl >"$T/state"; cp "$T/state" ctl`, "", `SetSettings["jit=on" "history=1h"] New["default" "cpu-clock" "replace"] Start["default"]`},

			// A last line runs before the close returns, and the close reports its failure.
			{`printf stop >ctl; /bin/echo -n start >ctl; echo reset >ctl`, "", `Stop[] Start[] Reset[]`},
			{`printf sttart | tee ctl 2>&1 >/dev/null; cat error`, "tee: ctl: Invalid argument\nsttart: unknown command \"sttart\"; did you mean start?\n", ""},

			// Closing a duplicate is no end of line.
			{`exec 3>ctl; printf reset >&3; printf ' a\n' >&3`, "", `Reset["a"]`},
			{`{ printf reset; /bin/true; /bin/echo -n ' a'; /bin/echo ' b'; } >ctl`, "", `Reset["a" "b"]`},

			// Nothing runs after a failure, until the file is opened again.
			{`{ echo 'save taken'; echo reset || echo refused >&3; printf reset; } 3>&1 >ctl 2>/dev/null; cat error; echo stop >ctl`,
				"refused\nsave taken: the session taken exists\n", `Stop[]`},
			{`head -c 70000 /dev/zero | tr '\0' x | cat 2>/dev/null >ctl || grep -c 'over 64 KiB' error`, "1\n", ""},

			// awk cuts its output at 4096 bytes, in mid-line.
			{`awk 'BEGIN { for (i = 0; i < 900; i++) print "stop abcd" }' >ctl`, "", strings.TrimSpace(strings.Repeat(`Stop["abcd"] `, 900))},
		} {
			m.expect(test.script, test.prints)
			if got := strings.Join(c.Calls(), " "); got != test.runs {
				t.Errorf("%s -c %q ran %.200s, want %.200s", m.shell, test.script, got, test.runs)
			}
		}
	}
}

func TestALastLineRunsWhoeverClosesLast(t *testing.T) {
	c := fake.With(fake.Empty())
	m := mount(t, fakeTree(t, c))
	// The shell has ctl open a second time, so the close does not look like the last, and the line waits for RELEASE.
	m.expect(`exec 4>ctl; printf bogus >ctl; until grep -q bogus error; do sleep 0.05; done`, "")
	if calls := fmt.Sprint(c.Calls()); calls != "[]" {
		t.Errorf("ran %s", calls)
	}
}
