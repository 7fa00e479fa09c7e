package top

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

// user drives a model as package terminal does, but waits for each read.
type user struct {
	*Model
	t *testing.T
}

func start(t *testing.T, source Source, path string) user {
	t.Helper()
	at, err := ParsePlace(path)
	if err != nil {
		t.Fatal(err)
	}
	u := user{New(source, at.WithDefaultTime(source.Mounted())), t}
	u.settle()
	return u
}

func saved(session string) Source {
	return Source{Tree: Subtree{fs.OverSessions(collector.OpenSessions("../../../../testdata/sessions")), "sessions/" + session}, Name: session}
}

// mountOf is a directory that stands for a mount. Its paths start at the default counter.
func mountOf(t *testing.T, files map[string]string) Source {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, "counters/default", name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Source{Tree: Mount(dir), Name: "/prof"}
}

func (u user) settle() {
	if request, has, stale := u.Wants(); stale {
		u.Show(u.source.Load(request, has))
	}
}

// press takes keys with spaces between them.
func (u user) press(keys string) user {
	for key := range strings.FieldsSeq(keys) {
		u.Press(Key(strings.Replace(key, "Space", " ", 1)))
		u.settle()
	}
	return u
}

// text is the screen, with > before the selected rows.
func (u user) text() string {
	var b strings.Builder
	for _, line := range u.Render() {
		if len(line) == 1 && line[0].Style == Selected {
			b.WriteString(">")
		}
		b.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return b.String()
}

// sees checks for each pattern, in which a space stands for any number of them.
func (u user) sees(patterns ...string) user {
	u.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, " ", " +")).MatchString(u.text()) {
			u.t.Errorf("no /%s/ in:\n%s", pattern, u.text())
		}
	}
	return u
}

func (u user) isAt(path string) user {
	u.t.Helper()
	if u.path() != path || u.page.err != nil {
		u.t.Errorf("want %s, and got:\n%s", path, u.text())
	}
	return u
}

func TestFromServicesToSourceAndBack(t *testing.T) {
	u := start(t, saved("v1"), "").isAt("v1/methods").sees(`^22 samples of cpu-clock`, `^> 7 31.82 31.82 cc parse$`, `^# 2 samples were lost`)
	u.press("S").isAt("v1/services").press("P / s h o p Enter Enter").isAt("v1/process/shop/methods").sees(`^> 5 .* price$`)
	u.press("Enter").isAt("v1/process/shop/image/shop/method/price/callers").sees(`^> 5 100.00 shop total$`)
	u.press("Enter").isAt("v1/process/shop/under/total/callers").sees(`^> 5 100.00 shop main$`)
	u.press("e").isAt("v1/process/shop/under/main/callees").sees(`^> 5 .* total$`, `^ 3 .* clear_page$`)
	u.press("L").isAt("v1/process/shop/under/main/lines").sees(`^> 5 62.50 cart.h:7 price$`)
	u.press("Enter").isAt("v1/process/shop/method/price/source").sees(`^> 5 100.00 5 7`)
	u.press("Left Left Left Left Left Left").isAt("v1/programs").sees(`^/shop: 1 found`).press("Esc").sees(`^> 8 .* shop$`, ` cc$`)
	u.press("Left Left").isAt("v1/methods").press("Left").sees("this is the first screen")
}

func TestServicesAndContainersLeadToTheirPrograms(t *testing.T) {
	u := start(t, saved("v1-containers"), "").press("S j Enter").isAt("v1-containers/service/nginx.service/programs").sees(`^2 samples`)
	u.press("Left C").sees(`^> 3 60.00 0123abcd0123 shop/cart app$`).press("Enter").isAt("v1-containers/container/0123abcd0123/programs").sees(`^3 samples`)
}

func TestRowsLeadWhereTheirFiguresAreExplained(t *testing.T) {
	for keys, want := range map[string]string{
		"cgroups j Enter":                  `cgroup/%2Fweb/programs$`,
		"threads j Enter":                  `thread/41/methods$`,
		"methods / m a i n Enter Enter":    `under/main/callees$`, // it has no samples of its own
		"methods / k n o w Enter Enter":    `image/\[jit]/method/\[unknown]/functions$`,
		"methods j > Down Enter":           `^v1/under/.*/callees$`,
		"methods j d":                      `^v1/image/shop/methods$`,
		"methods j c u":                    `method/price/callers$`,
		"methods o":                        `^v1/own/methods$`,
		"process/own/own/methods o":        `^v1/process/own/methods$`,
		"methods j j j c T Enter":          `^v1/under/clear_page/thread/41/methods$`,
		"methods x j Enter":                `^v1/counters/faults/methods$`,
		"threads x j Enter Left":           `^v1/threads$`,
		"methods Tab":                      `^v1/stacks$`,
		"methods : Ctrl-W c p u s Enter":   `^v1/cpus$`,
		"methods : Ctrl-U n o p e Enter":   `top cannot show "nope"`,
		"methods : Ctrl-U l a s / 1 Enter": `did you mean last`,
		"threads Enter":                    `no view of its own`,
		"threads s":                        `choose a method first`,
		"methods z":                        `z does nothing`,
		"methods #":                        `^total: 7$(?s:.*)^# 2 samples: no map$`,
	} {
		path, keys, _ := strings.Cut(keys, " ")
		start(t, saved("v1"), path).press(keys).sees(want)
	}
}

func TestSortAndSearch(t *testing.T) {
	u := start(t, saved("v1-functions"), "").sees(`^> 10 .* f\n 5 .* main.Max`)
	u.press("r").sees(`^> 0 .* main.main\n 1 .* clear_page`)
	u.press(">").sees(`^> 10 .* f\n 5 .* main.Max.*\n 0 0.00 21.74 server main.main`)
	u.press("> >").sees(`^> .* \[unknown]\n.* a\|b\n.* clear_page`)
	u.press("/ m a x").sees(`^search: max`, `^> .* main.Max.*\n\n`).press("Ctrl-U M A X Enter").sees(`^/MAX: 0 found`)
	u.press("/ s e r v Enter").sees(`^/serv: 2 found, with 21.7%`)
}

func TestAStretchAgainstTheTimeBefore(t *testing.T) {
	u := start(t, saved("v1"), "").press("b").sees("choose a time first")
	u.press("A").isAt("v1/activity").sees(`^> .*08:00:13 \[outside]`, `\[other] - ■+$`)
	u.press("Space k").sees(`^> .*:12 -\n> .*:13`).press("Enter").isAt("v1/time/1800000012..1800000014/methods").sees(`^1 sample of`)
	u.press("b").isAt("v1/time/1800000012..1800000014/against/ago/2s/methods").sees(`delta`, `clear_page$`)
	u.press("L").sees("a comparison has no lines").press("b [").isAt("v1/time/1800000010..1800000012/methods").sees(`^5 samples`)
	u.press("w b").isAt("v1/last/5s/against/ago/5s/methods")
	start(t, saved("v1"), "ago/1s/activity").press("k Enter").isAt("v1/time/1800000012..1800000013/ago/1s/methods").sees(`^5 samples`)
}

func TestCallTree(t *testing.T) {
	u := start(t, saved("v1"), "stacks").sees(`^> 11 50.00 \+ \[other]\n 8 36.36 \+ main$`)
	u.press("j Enter").sees(`^> 8 36.36 - main\n 5 22.73 \+ total\n 3 13.64 clear_page$`)
	u.press("+").sees(`36.36 - main\n 5 22.73\s{3}- total\n 5 22.73\s{7}price$`).press("-").sees(`\+ main\n 2`)
	u.press("r").sees(`^> 7 31.82 \+ parse\n 5 22.73 \+ price$`)
	u = start(t, saved("v1"), "").press("/ t o t a l Enter +").isAt("v1/under/total/stacks").sees(`^> 5 100.00 - total\n 5 100.00 main\n\n`)
	u.press("r").sees(`^> 5 100.00 - total\n 5 100.00 price\n\n`)
}

// methodsTwin is methods.json with a row for each name.
func methodsTwin(about string, names ...string) string {
	var rows []string
	for i, name := range names {
		rows = append(rows, fmt.Sprintf(`{"samples": %d, "pct": 1.00, "image": "a", "method": "%s", "value": 3145728, "path": null}`, 900-i, name))
	}
	return fmt.Sprintf(`{"notes": [], "view": {"event": "e", "running": true, "from": 10, "to": 20, %s}, "rows": [%s]}`, about, "\n"+strings.Join(rows, ",\n"))
}

func TestLiveViewsReadFewRowsAndTheCursorKeepsItsOwn(t *testing.T) {
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprint("f", i))
	}
	head := func(rows int) string { return fmt.Sprintf("last/5s/head/%d/methods.json", rows) }
	source := mountOf(t, map[string]string{
		head(24): methodsTwin(`"rows": 200`, names[:24]...), head(48): methodsTwin(`"rows": 200`, names[:48]...), head(72): methodsTwin(`"rows": 200`, names[:72]...), head(allRows): methodsTwin(`"rows": 200`, names...),
		fmt.Sprintf("time/10..20/head/%d/methods.json", allRows): methodsTwin(`"rows": 1`, "fixed"),
	})
	u := start(t, source, "").isAt("/prof/last/5s/methods").sees(` 1/200$`).press("PgDn PgDn").sees(`^> .* f36$`)
	if len(u.rows) != 72 {
		t.Errorf("%d rows were read, want one screen more", len(u.rows))
	}
	u.press("G").sees(`^> .* f199$`)
	start(t, source, "").press("/ 1 9 9").sees(`^> .* f199$`)

	u = start(t, source, "").press("j")
	request, has, _ := u.Wants()
	u.Show(mountOf(t, map[string]string{head(24): methodsTwin(`"rows": 3`, "x", "y", "f1")}).Load(request, has))
	u.sees(` y\n> .* f1$`)
	if u.press("f").isAt("/prof/time/10..20/methods").sees(`^frozen`, `fixed$`); u.Live() {
		t.Error("a frozen view is still read")
	}
	u.Show(source.Load(request, has)) // it was on its way
	if u.sees(`fixed$`).press("f").isAt("/prof/last/5s/methods"); !u.Live() {
		t.Error("it stays frozen")
	}
}

func TestImagesOfOneNameKeepTheirPaths(t *testing.T) {
	twin := strings.Replace(methodsTwin(`"rows": 2`, "f", "f"), "null", `"image/%2Fnew%2Fa/method/f"`, 1)
	u := start(t, mountOf(t, map[string]string{"last/5s/head/24/methods.json": strings.Replace(twin, "null", `"image/%2Fold%2Fa/method/f"`, 1)}), "")
	u.Press("s")
	u.sees(`^/prof/last/5s/image/%2Fnew%2Fa/method/f/source$`)
}

func TestWeightedSamplesShowTheirValue(t *testing.T) {
	source := mountOf(t, map[string]string{"last/5s/head/24/methods.json": methodsTwin(`"unit": "bytes", "value": 6291456`, "grow")})
	start(t, source, "").sees(`, 6MiB$`, `^samples value pct`, `^> 900 3MiB 1.00 a grow$`)
	if got := (about{Unit: "nanoseconds"}).format(1234567890); got != "1.23s" {
		t.Errorf("got %s", got)
	}
}

var hostileNames = []string{`\u001b[2J\u0007\n\u009b`, `[red]<b>&amp;%s`, strings.Repeat("漢字", 60), `\u202eevil\u200b`, `\u0301`, `\\377`, `a\"b\\c`, ``, `👩‍👩‍👧🇩🇪`}

func TestNamesStayText(t *testing.T) {
	u := start(t, mountOf(t, map[string]string{"last/5s/head/24/methods.json": methodsTwin(`"rows": 9`, hostileNames...)}), "")
	u.sees(`a \\033\[2J\\007\\012\\302\\233$`, `a \[red]<b>&amp;%s$`, `a (漢字)+漢?…$`, `a \\342\\200\\256evil\\342\\200\\213$`, `a \\314\\201$`, `a a"b\\c$`)
	u.Press("c")
	u.sees(`^/prof/last/5s/under/%1B\[2J%07%0A%C2%9B/callers$`)
	u.press("Left j j j j j").Press("c")
	u.sees(`/under/%FF/callers$`)
}

func TestShorten(t *testing.T) {
	for name, want := range map[string]string{
		"com.sun.tools.javac.comp.Attr.visitApply":     "…comp.Attr.visitApply",
		"heap_page_prune_and_freeze.isra.0":            "heap_page_prune_and_fre…",
		"std::vector<std::pair<int, long>>::push_back": "…d::vector<…>::push_back",
		"/usr/src/postgresql/backend/heapam.c:12":      "…backend/heapam.c:12",
	} {
		if got := shorten(name, 24); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

func TestHelpFitsAndNoKeyIsBoundTwice(t *testing.T) {
	u := start(t, saved("v1"), "").press("?")
	var bound []Key
	for _, b := range u.bindings() {
		u.sees(regexp.QuoteMeta(b.label + " " + b.help))
		for key := range b.actions {
			if slices.Contains(bound, key) {
				t.Errorf("%s is bound twice", key)
			}
			bound = append(bound, key)
		}
	}
	if u.Press("q") || !u.Press("q") {
		t.Error("q should close the help, and then quit")
	}
}

func TestAnyKeysAtAnySizeGiveAScreenThatFits(t *testing.T) {
	twin := methodsTwin(`"rows": 9`, hostileNames...)
	hostile := mountOf(t, map[string]string{fmt.Sprintf("head/%d/methods.json", allRows): twin})
	hostile.Tree = Subtree{Of: hostile.Tree}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		u := start(t, []Source{saved("v1"), saved("v1-functions"), hostile}[seed%3], "")
		keys := []Key{Enter, Enter, Enter, Enter, Left, Left, EraseWord, "漢", "\x1b"}
		for _, b := range u.bindings() {
			for key := range b.actions {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		for range 200 {
			if u.Press(keys[random.IntN(len(keys))]); random.IntN(5) > 0 {
				u.settle()
			}
			if random.IntN(10) == 0 {
				u.Resize(random.IntN(120), random.IntN(30))
			}
			all := u.Render()
			if len(all) != u.height || slices.ContainsFunc(all, func(l Line) bool {
				return width(l.String()) > u.width || strings.ContainsFunc(l.String(), func(r rune) bool { return !unicode.IsGraphic(r) })
			}) {
				t.Fatalf("seed %d, %dx%d:\n%s", seed, u.width, u.height, u.text())
			}
		}
	}
}

func FuzzParsePlace(f *testing.F) {
	for _, path := range []string{"", "past/counters/x/last/1m/own/image/a/method/b/source", "sessions/a/under/0x1/vs/b", "time/..5/against/ago/1d/tiers.json"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if p, err := ParsePlace(path); err == nil {
			if _, err := ParsePlace(p.String()); err != nil {
				t.Errorf("%q became %q: %v", path, p, err)
			}
		}
	})
}

// onlyFile is a tree in which every file is the same.
type onlyFile []byte

func (f onlyFile) Read(string) ([]byte, error) { return f, nil }

func (onlyFile) List(string) ([]string, error) { return []string{"methods"}, nil }

func FuzzPages(f *testing.F) {
	for _, content := range []string{methodsTwin(`"rows": 9`, hostileNames...), "a;b 1\n; 2\n", "# note\n# samples pct total line\n# a.c\n 1 2.00 . x\n\n", `{"rows": [{}]}`} {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, path := range []string{"methods", "lines", "activity", "under/a/stacks", "method/a/source", "counters"} {
			start(t, Source{Tree: onlyFile(content)}, path).press("j n + Left Enter Left #").text()
		}
	})
}
