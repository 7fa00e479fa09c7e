package fs

import (
	"fmt"
	"testing"

	"github.com/proffs/proffs/fs/testdata/fake"
	"github.com/proffs/proffs/testdata/need"
)

// expectPerl is for the calls that no shell tool makes on demand.
func (m mounted) expectPerl(script, want string) {
	m.t.Helper()
	need.Program(m.t, "perl")
	m.expect("perl -le '"+script+"'", want)
}

func TestAReportHasNoHoles(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Large(7000))))
	m.expectPerl(`my ($data, $hole) = (3, 4); open F, "methods" or die; $size = -s F;
		print sysseek(F, 0, $hole) - $size; print sysseek(F, 9000, $data); print sysseek(F, $size, $_) // $! for $data, $hole`,
		"0\n9000\nNo such device or address\nNo such device or address\n")
}

func TestRewindingADirectoryListsItAfresh(t *testing.T) {
	m := mount(t, fakeTree(t, growing()))
	m.expectPerl(`opendir D, "method/" or die; readdir D for 1..500; $middle = telldir D; @rest = readdir D;
		seekdir D, $middle; @again = readdir D; print "@again" eq "@rest" ? "same" : "differs";
		rewinddir D; @all = readdir D; print @all - @rest - 500`, "same\n1\n")
}

func TestWhatToolsAskOfAFilesystem(t *testing.T) {
	m := mount(t, fakeTree(t, fake.With(fake.Machine())))
	m.expect(`getconf NAME_MAX .; stat -f -c '%S %b' .; pathchk process/no-such-name`, "255\n4096 0\n")
	m.expect(`find ctl help counters -maxdepth 0 -executable; sync . ctl`, "counters\n")
	for _, maker := range []string{"mkfifo", "ln -s ctl", "ln ctl"} {
		m.expect(fmt.Sprintf(`rm -f ctl 2>/dev/null; %s made 2>&1 | grep -c 'Permission denied'; grep -c '^made: .* to ctl' error`, maker), "1\n1\n")
	}
}

// An exec closes descriptors while it holds locks that parts of /proc take too.
func TestALastLineRunsWhenAnExecClosesTheFile(t *testing.T) {
	c := fake.With(fake.Empty())
	m := mount(t, fakeTree(t, c))
	m.expectPerl(`open F, ">", "ctl" or die; syswrite F, "stop"; exec "echo", "ran"`, "ran\n")
	if calls := fmt.Sprint(c.Calls()); calls != "[Stop[]]" {
		t.Errorf("ran %s", calls)
	}
}
