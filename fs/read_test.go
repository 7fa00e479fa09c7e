package fs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/testdata/fake"
)

func TestToolsSeeAReportWhole(t *testing.T) {
	files := fakeTree(t, fake.With(fake.Large(7000)))
	m := mount(t, files)
	want, err := files.Read("methods")
	if err != nil || len(want) < 500_000 {
		t.Fatalf("%d bytes, %v", len(want), err)
	}
	if err := os.WriteFile(filepath.Join(m.scratch, "methods"), want, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, tool := range []string{"cat", "head -n 3", "tail -n 3", "tail -c 5000", "sort -k6", "wc -c", "wc -l", "tac", "grep -c 77", "dd status=none bs=1000 skip=9 <", "stat -c %s - <"} {
		m.expect(fmt.Sprintf(`cmp <(%s methods) <(cd "$T"; %[1]s methods)`, tool), "")
	}
	m.expect(`test -s methods && cp methods "$T/copy" && cmp "$T/copy" "$T/methods"`, "")
	m.expect(`tar -cf "$T/tar" -C process/5 . && tar -xOf "$T/tar" ./methods | cmp - "$T/methods"`, "")
}

// growing is a counter whose table of methods is longer at each reading.
func growing() *fake.Collector {
	var readings atomic.Int32
	return &fake.Collector{Views: map[string]func() view.View{"default": func() view.View { return fake.Large(1000 + int(readings.Add(1))) }}}
}

func TestAnOpenFileIsOneSnapshot(t *testing.T) {
	m := mount(t, fakeTree(t, growing()))
	m.expect(`exec 3<methods; read -r header <&3; wc -l <methods; wc -l <methods; wc -l <&3`, "1003\n1004\n1001\n")
}

func TestConcurrentReadersGetTheirOwnSizes(t *testing.T) {
	m := mount(t, fakeTree(t, growing()))
	m.expect(`reader() { for i in {1..10}; do { [ "$(stat -c %s -)" = "$(cat | wc -c)" ] || echo differs; } <methods; done; }
		reader & reader & reader & reader & wait`, "")
}

func TestFindEndsAndGlobsWork(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Machine())))
	m.expect(`find . -path ./sessions/corrupt -prune -o -name 'samples' -path '*/process/1*' -print`,
		"./sessions/before/counters/default/process/100/samples\n./sessions/faults/counters/default/process/100/samples\n./counters/default/process/100/samples\n./counters/default/process/100~1/samples\n")
	m.expect(`cat process/[0-9]*/samples | paste -sd+`, "4+68+2+20+6\n")
	m.expect(`echo process/100/method/m*; ls -a under/; readlink methods`, "process/100/method/main process/100/method/multiply\n.\n..\ncounters/default/methods\n")
	m.expect(`cd -P process/100 && ls "$M/process/100/" >/dev/null && basename "$(/bin/pwd)" && cat samples ../0/samples`, "100\n68\n4\n")
	m.expect(`grep -rl secret_hash counters/default/tier --include=methods`, "counters/default/tier/native/methods\n")

	m = mount(t, fakeTree(t, fake.With(fake.Hostile())))
	m.expect(`for way in method image cgroup; do cat $way/*/samples | uniq -c; done | uniq | tr -d ' '`, "171\n")
}

func TestManyLookups(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Machine())))
	// Enough to have unused inodes pruned, which must spare a working directory and an open file.
	m.expect(`cd -P process/100; exec 3<samples; for ((i = 0; i < 9000; i++)); do [ -d ../$i ] || echo $i; done; cat - samples <&3; basename "$(/bin/pwd)"`, "68\n68\n100\n")
}

func TestFailedOpensExplainThemselves(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Machine())))
	for script, want := range map[string][2]string{
		"cat vs/nothing/methods":       {"No such file", "no session"},
		"cat vs/faults/methods":        {"Invalid argument", "counted page-faults"},
		"cat sessions/corrupt/methods": {"Bad message", "checksum"},
		"cat last/30/methods":          {"No such file", "with its unit"},
		"echo stop >methods":           {"Permission denied", "only for reading"},
		"echo stop >clt":               {"Permission denied", "^clt: .* to ctl"},
		"rm -f ctl":                    {"Permission denied", "^ctl: .* to ctl"},
		"rmdir sessions/before":        {"Permission denied", "^sessions/before: .*delete"},
	} {
		m.expect(fmt.Sprintf(`(%s) 2>&1 | grep -c %q; grep -c %q error`, script, want[0], want[1]), "1\n1\n")
	}
}

func TestUsersAtTheSameTime(t *testing.T) {
	c := fake.With(fake.Machine())
	m := mount(t, fakeTree(t, c))
	t.Run("read", func(t *testing.T) {
		for want, reader := range map[string]mounted{"100": m, "70": m.as(fake.Alice), "20": m.as(fake.Bob), "0": m.as(61003), "100 by group": m.as(61004, 7, controlGroup)} {
			t.Run(want, func(t *testing.T) {
				t.Parallel()
				reader.t = t
				reader.expect(`for i in {1..50}; do echo $(<samples); done | uniq`, strings.Fields(want)[0]+"\n")
			})
		}
	})
	alice := m.as(fake.Alice)
	alice.expect(`{ cat ctl log counters/default/count vs/before/methods; ls sessions; echo stop >ctl; } 2>&1 | grep -c 'Permission denied'`, "6\n")
	alice.expect(`test -w ctl || test -r log || grep -c sudo error; test -e jit/2000 || ls jit`, "1\n150\n")
	m.as(61004, controlGroup).expect(`test -w ctl && echo start >ctl`, "")
	m.expect(`cat error`, "")
	if calls := fmt.Sprint(c.Calls()); calls != "[Start[]]" {
		t.Errorf("ran %s", calls)
	}
}

func TestOwnRequestsAreRefused(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Machine())))
	if _, err := os.ReadFile(filepath.Join(m.dir, "methods")); !errors.Is(err, syscall.EDEADLK) {
		t.Errorf("got %v, want EDEADLK", err)
	}
}

func TestAPanicCostsOneRequest(t *testing.T) {
	c := fake.With(fake.Machine())
	c.Views["broken"] = func() view.View { panic("broken query") }
	m := mount(t, fakeTree(t, c))
	m.expect(`for i in {1..9}; do cat counters/broken/samples; done 2>&1 | grep -c 'Input/output error'; cat samples; grep -c 'broken query' log`, "9\n100\n9\n")
}

func TestLogKeepsTheNewestWholeLines(t *testing.T) {
	var log Log
	for i := range 20000 {
		fmt.Fprintf(&log, "line %d\n", i)
		if text := log.text; len(text) > logBytes || string(text[:5]) != "line " {
			t.Fatalf("after line %d the log has %d bytes from %q", i, len(text), text[:5])
		}
	}
	if text := string(log.recent()); !strings.HasSuffix(text, "line 19999\n") || len(text) < logBytes-20 {
		t.Errorf("the log has %d bytes", len(text))
	}
	fmt.Fprintln(&log, strings.Repeat("x", 2*logBytes))
	if got := len(log.recent()); got != logBytes {
		t.Errorf("a huge line left %d bytes", got)
	}
}
