package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

// listing is a method's source or asm.
type listing struct {
	t           testing.TB
	text, notes string
	rows        []listingRow
}

type listingRow struct {
	samples, total int
	rest           string // after the margin
}

// viewReader is a Mount or a Session.
type viewReader interface{ Read(path string) string }

// readListing also checks that the margin adds up to the view's samples, as it must whatever is missing.
func readListing(t testing.TB, from viewReader, path string) listing {
	t.Helper()
	l := listing{t: t, text: from.Read(path)}
	l.notes, _, _ = strings.Cut(l.text, "# samples ")
	margin := regexp.MustCompile(`^ *(\d+|\.) +[\d.]+ +(\d+|\.) +(.*)\n$`)
	sum := 0
	for line := range strings.Lines(l.text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		cells := margin.FindStringSubmatch(line)
		if cells == nil {
			t.Fatalf("%q is not a row, in:\n%s", line, l.text)
		}
		row := listingRow{rest: cells[3]}
		row.samples, _ = strconv.Atoi(cells[1]) // a dot is none
		row.total, _ = strconv.Atoi(cells[2])
		l.rows, sum = append(l.rows, row), sum+row.samples
	}
	if want := from.Read(path[:strings.LastIndex(path, "/")] + "/samples"); fmt.Sprintln(sum) != want {
		t.Fatalf("the margin adds up to %d, but the view has %s%s", sum, want, l.text)
	}
	return l
}

func (l listing) hottest() string {
	l.t.Helper()
	if len(l.rows) == 0 {
		l.t.Fatalf("no rows:\n%s", l.text)
	}
	return slices.MaxFunc(l.rows, func(a, b listingRow) int { return a.total - b.total }).rest
}

func (l listing) wantHottest(text string) {
	l.t.Helper()
	if !strings.Contains(l.hottest(), text) {
		l.t.Errorf("the hottest row should have %q:\n%s", text, l.text)
	}
}

func (l listing) wantNote(text string) {
	l.t.Helper()
	if !strings.Contains(l.notes, text) {
		l.t.Errorf("a note should say %q:\n%s", text, l.text)
	}
}

// wantText requires the hottest line's text, with no doubt cast on it.
func (l listing) wantText() {
	l.t.Helper()
	l.wantHottest("// hottest")
	if strings.Contains(l.notes, "changed") || strings.Contains(l.notes, "missing") {
		l.t.Errorf("the source is the one that was built:\n%s", l.text)
	}
}

// wantCode requires the instructions of the hottest line, among them its multiplication.
func (l listing) wantCode(h hotline) {
	l.t.Helper()
	l.wantHottest(fmt.Sprintf("hotline.c:%d ", markedLine(l.t, WorkloadPath(l.t, "native/hotline.c"), "// hottest")))
	if !strings.Contains(l.text, "mul") || !strings.Contains(l.text, "# crunch in "+h.program) {
		l.t.Errorf("want the instructions of crunch:\n%s", l.text)
	}
}

func (l listing) wantNoCode(note string) {
	l.t.Helper()
	l.wantNote(note)
	if regexp.MustCompile(`\bi?mul`).MatchString(l.text) {
		l.t.Errorf("want no instructions:\n%s", l.text)
	}
}

// editSource replaces text in a file, and dates it clearly after the build.
func editSource(t testing.TB, file, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(file)
	Must(t, err)
	Must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o644))
	Must(t, os.Chtimes(file, time.Time{}, time.Now().Add(time.Second)))
}

func TestSourceAndAsmOfLiveAndSavedSamples(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	run := profileHotline(t, h.command(), Setup{})
	run.Ctl("stop")
	run.Ctl("save kept")
	narrowed := fmt.Sprintf("method/mix/process/%d/last/1h/image/hotline/under/main/", run.child.PID)
	for _, from := range []viewReader{run.Mount, Session{Dir: run.SessionDir, Name: "kept", t: t}} {
		for _, view := range []string{"method/mix/", narrowed} {
			readListing(t, from, view+"source").wantText()
			readListing(t, from, view+"asm").wantCode(h)
		}
		readListing(t, from, "method/crunch/source").wantHottest("// calls blend")
		readListing(t, from, "method/main/asm").wantHottest("<crunch>")
		readListing(t, from, "method/mixx/source").wantNote("did you mean method/mix")
	}

	t.Run("as objdump has it", func(t *testing.T) {
		var got, want []string
		for _, row := range readListing(t, run.Mount, "method/mix/asm").rows {
			got = append(got, strings.Fields(row.rest)[0])
		}
		dump := toolOutput(t, "objdump", "--disassemble=crunch", "--no-show-raw-insn", h.program)
		for _, match := range regexp.MustCompile(`(?m)^ +([0-9a-f]+):\t`).FindAllStringSubmatch(dump, -1) {
			want = append(want, match[1])
		}
		if !slices.Equal(got, want) {
			t.Errorf("instructions start at %v, but for objdump at %v", got, want)
		}
	})
}

func TestSourceAndAsmOfGo(t *testing.T) {
	t.Parallel()
	s := RunSaved(t, 0, "--", BuildWorkload(t, "go", "native/goshares/main.go", "-ldflags=-s -w"))
	if hottest := readListing(t, s, "method/main.light/source").hottest(); !regexp.MustCompile(`sink \+= i|range turns`).MatchString(hottest) {
		t.Errorf("the hottest line is %q", hottest)
	}
	if code := readListing(t, s, "method/main.middle/asm").text; !regexp.MustCompile(`main\.go:\d+ +call.*<main\.light>`).MatchString(code) {
		t.Errorf("want a named call with its line:\n%s", code)
	}
}

func TestListingsOfTwoImagesWithOneName(t *testing.T) {
	t.Parallel()
	first, second := buildHotline(t, "gcc"), buildHotline(t, "gcc", "-O1")
	s := RunSaved(t, 0, "--", "sh", "-c", `"$0" 200; "$1" 100`, first.program, second.program)
	source, asm := readListing(t, s, "method/mix/source"), readListing(t, s, "method/mix/asm")
	for _, h := range []hotline{first, second} {
		if asm.wantCode(h); !strings.Contains(source.text, "# "+h.source+" in "+h.program) {
			t.Errorf("want a section for %s:\n%s", h.program, source.text)
		}
	}
}

func TestSourceThatChangedOrIsMissingIsSaidToBe(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	s := RunSaved(t, 0, "--", h.program, "200")
	line := fmt.Sprint(markedLine(t, h.source, "// hottest"))
	bare := func(note string) {
		t.Helper()
		l := readListing(t, s, "method/mix/source")
		if l.wantNote(note); l.hottest() != line {
			t.Errorf("want line %s with no text:\n%s", line, l.text)
		}
	}

	editSource(t, h.source, "// hottest\n", "// hottest \x1b[2J\xff\r\n")
	changed := readListing(t, s, "method/mix/source")
	changed.wantNote("has changed since the build")
	changed.wantHottest(`// hottest \033[2J\377`)

	h.build(t, "gcc", "-O1")
	readListing(t, s, "method/mix/source").wantNote("has changed since the program started")
	readListing(t, s, "method/mix/asm").wantNoCode("has been rebuilt")

	Must(t, os.Truncate(h.source, 1<<40))
	bare("is over 16 MB")
	Must(t, os.Remove(h.source))
	bare("there is no file " + h.source)
	Must(t, syscall.Mkfifo(h.source, 0o644))
	bare("not a regular file")
}

func TestRecordedChecksumDecidesWhetherSourceChanged(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "clang", "-gdwarf-5")
	s := RunSaved(t, 0, "--", h.program, "200")
	editSource(t, h.source, "hottest", "hottest")
	readListing(t, s, "method/mix/source").wantText()

	editSource(t, h.source, "// second", "// SECOND")
	Must(t, os.Chtimes(h.source, time.Time{}, time.Unix(1e9, 0)))
	readListing(t, s, "method/mix/source").wantNote("has changed since the build")
}

func TestAsmKnowsABinaryWithNoBuildID(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc", "-Wl,--build-id=none")
	s := RunSaved(t, 0, "--", h.program, "200")
	toolOutput(t, "cp", h.program, h.program+".copy")
	h.build(t, "gcc", "-Wl,--build-id=none", "-O1")
	readListing(t, s, "method/mix/asm").wantNoCode("has been rebuilt")
	Must(t, os.Rename(h.program+".copy", h.program))
	readListing(t, s, "method/mix/asm").wantCode(h)
}

func TestAsmOfStrippedAndKernelCode(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc", "-s", "-fno-asynchronous-unwind-tables") // so nothing says where its functions start
	stripped := readListing(t, RunSaved(t, 0, "--", h.program, "200"), "image/hotline/method/[unknown]/asm")
	if stripped.wantNote("only its sampled instructions"); !regexp.MustCompile(`\b(add|i?mul|shr|lea)`).MatchString(stripped.text) {
		t.Errorf("want the sampled instructions:\n%s", stripped.text)
	}

	s := RunSaved(t, 0, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
	method := s.Rows("tier/kernel/methods").Top().Path
	readListing(t, s, method+"/asm").wantNote("kernel's code")
	readListing(t, s, method+"/source").wantNote("in the kernel")
}

// mountAsUser reads a mount's files as an ordinary user.
type mountAsUser struct {
	*Mount
	uid int
}

func (m mountAsUser) Read(path string) string {
	m.t.Helper()
	cat := StartChild(m.t, AsUser(m.uid, exec.Command("cat", m.Path(path))))
	cat.Wait()
	return cat.Output()
}

func TestListingsOpenFilesWithTheReadersRights(t *testing.T) {
	t.Parallel()
	const uid = 54321
	h := buildHotline(t, "gcc")
	run := profileHotline(t, AsUser(uid, h.command()), Setup{})
	run.Ctl("stop")
	settledRows(t, run.Mount, "lines")
	user := mountAsUser{run.Mount, uid}
	readListing(t, user, "method/mix/source").wantText()
	readListing(t, user, "method/mix/asm").wantCode(h)
	if other := readListing(t, mountAsUser{run.Mount, uid + 1}, "method/mix/source"); len(other.rows) > 0 {
		t.Errorf("another user sees:\n%s", other.text)
	}

	Must(t, os.Chmod(h.source, 0o600))
	Must(t, os.Chmod(h.program, 0o700))
	closed := readListing(t, user, "method/mix/source")
	if closed.wantNote("you may not read " + h.source); strings.Contains(closed.text, "hottest") {
		t.Errorf("root's file is shown:\n%s", closed.text)
	}
	readListing(t, user, "method/mix/asm").wantNoCode("you may not read " + h.program)
	readListing(t, run.Mount, "method/mix/source").wantText()

	// Deleted, it is still the running process's to read.
	Must(t, os.Chmod(h.program, 0o755))
	Must(t, os.Remove(h.program))
	readListing(t, user, "method/mix/asm").wantCode(h)
	run.release()
	readListing(t, user, "method/mix/asm").wantNoCode("there is no file " + h.program)
}

func TestListingsFindFilesInTheProcessesOwnRoot(t *testing.T) {
	t.Parallel()
	need.Root(t)
	h, inner := buildHotline(t, "gcc"), OpenDir(t)
	toolOutput(t, "cp", "-p", h.source, h.program, inner)
	editSource(t, h.source, "// hottest", "// decoy")
	h.build(t, "gcc", "-O1")
	script := `mount --bind "$0" "$(dirname "$1")" && exec "$1" 400 wait`
	run := profileHotline(t, exec.Command(need.Program(t, "unshare"), "--mount", "sh", "-c", script, inner, h.program), Setup{})
	run.Ctl("stop")
	settledRows(t, run.Mount, "lines")
	readListing(t, run.Mount, "method/mix/source").wantText()
	readListing(t, run.Mount, "method/mix/asm").wantCode(h)
}

func TestCatListsWithNoPrivilege(t *testing.T) {
	t.Parallel()
	const uid = 54321
	h := buildHotline(t, "gcc")
	s, dir := RunSaved(t, 0, "--", h.program, "200"), OpenDir(t)
	toolOutput(t, "install", "-m", "644", s.Dir+"/run.proffs", dir)
	cat := StartChild(t, AsUser(uid, Proffs(t, "cat", "--session-dir", dir, "run/method/mix/source", "run/method/mix/asm")))
	if cat.Wait(); !strings.Contains(cat.Output(), "// hottest") || !strings.Contains(cat.Output(), "# crunch in ") {
		t.Errorf("got:\n%s", cat.Output())
	}
}

func TestSourceOnTheDaemonsOwnMountDoesNotHangIt(t *testing.T) {
	t.Parallel()
	m, h := stoppedHotline(t)
	settledRows(t, m, "lines")
	Must(t, os.Remove(h.source))
	Must(t, os.Symlink(m.Path("method/mix/source"), h.source))
	readListing(t, m, "method/mix/source").wantNote("only the sampled lines")
}

func TestListingOfManyImagesKeepsEverySample(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	s := RunSaved(t, 0, "--", "sh", "-c", `for n in $(seq 20); do cp "$0" "$0$n"; "$0$n" 20; done`, h.program)
	for _, file := range []string{"source", "asm"} {
		readListing(t, s, "method/mix/"+file).wantNote("only the 16 images")
	}
}
