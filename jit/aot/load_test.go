package aot_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/aot"
)

// The fixtures are made up: dumped.map in JDK 25's form, and named.map in that of OpenJDK's later aotMapLogger.cpp.
func fixture(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(text)
}

func write(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "x.map")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

var (
	everything   = aot.Profile{Counters: aot.Yes, Data: aot.Yes, Training: aot.Yes}
	onlyCounters = aot.Profile{Counters: aot.Yes}
)

const total, totalOfText, clearCart = "long shop.Cart.total(int)", "long shop.Cart.total(java.lang.String)", "void shop.Cart.clear()"

func TestNamesInPlaceOfPointers(t *testing.T) {
	sameMap(t, load(t, "testdata/named.map"), &aot.Map{
		Kinds: []aot.Kind{{"Class", 2, 1024}, {"Method", 4, 352}, {"MethodCounters", 3, 192}, {"MethodData", 1, 248}, {"MethodTrainingData", 2, 192},
			{"CompileTrainingData", 3, 240}, {"KlassTrainingData", 1, 40}, {"Misc", 1, 1448}, {"Symbol", 1, 16}, {"Object", 2, 48}},
		Classes: []aot.Class{{"shop.Cart", 3, 1}, {"shop.Cart$$Lambda/0x800000011", 1, 0}},
		Methods: []aot.Method{{total, everything, 4}, {Signature: totalOfText}, {clearCart, onlyCounters, 0},
			{Signature: "void shop.Cart$$Lambda/0x800000011.run()"}},
		Counters: []aot.Counters{{total, 64, aot.FromTraining}, {total, 64, aot.FromMethod}, {clearCart, 64, aot.FromMethod}},
		Notes:    []string{"records of methods that are not in this image: 1 MethodTrainingData"},
	})
}

func TestPointers(t *testing.T) {
	text := fixture(t, "dumped.map")
	check := func(m *aot.Map) {
		t.Helper()
		sameMap(t, m, &aot.Map{
			Kinds:    m.Kinds,
			Classes:  []aot.Class{{"shop.Cart", 3, 1}},
			Methods:  []aot.Method{{total, everything, 3}, {totalOfText, onlyCounters, 0}, {Signature: clearCart}},
			Counters: []aot.Counters{{total, 64, aot.FromTraining}, {totalOfText, 64, aot.FromMethod}},
		})
	}
	check(load(t, write(t, text)))

	// Another layout: each line of a dump is moved along by a word.
	moved := regexp.MustCompile(`:   (\w+ \w+ \w+) (\w+)`).ReplaceAllString(text, ":   0000000000000000 $1")
	m := load(t, write(t, moved))
	if got := m.Methods[0]; got.Training != aot.Unknown || got.Counters != aot.Unknown || m.Counters[0] != (aot.Counters{Bytes: 64}) ||
		len(m.Notes) != 1 || !strings.Contains(m.Notes[0], "lays out") {
		t.Errorf("an unknown layout gave %+v", m)
	}

	// Names serve with either layout.
	names := strings.NewReplacer("1308: @@ MethodCounters    64", "1308: @@ MethodCounters    64 "+total, "1348: @@ MethodCounters    64",
		"1348: @@ MethodCounters    64 "+totalOfText, "MethodData        32", "MethodData        32 "+total,
		"MethodTrainingData 96", "MethodTrainingData 96 "+total, "CompileTrainingData 32", "CompileTrainingData 32 3 "+total)
	check(load(t, write(t, names.Replace(text))))
	check(load(t, write(t, names.Replace(moved))))
}

func TestFormsOfOneMap(t *testing.T) {
	text := fixture(t, "dumped.map")
	want := load(t, write(t, text))
	for name, variant := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"no last newline":            strings.TrimSpace(text),
		"decorated":                  regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, "[0.8s][info ][aot,map   ] $1"),
		"among a program's output":   "starting\n\n" + text + "AOTConfiguration recorded\n",
		"a huge line":                strings.Replace(text, "[End", strings.Repeat("x", 256<<10)+"0x0000000800001000: @@ Class 8 no.Such\n[End", 1),
	} {
		t.Run(name, func(t *testing.T) { sameMap(t, load(t, write(t, variant)), want) })
	}
}

func TestRefusals(t *testing.T) {
	text := fixture(t, "dumped.map")
	manyKinds := ""
	for i := range 300 {
		manyKinds += fmt.Sprintf("0x0000000800001000: @@ Kind%d 8\n", i)
	}
	for _, c := range []struct {
		text, want string
		fault      aot.Fault
	}{
		{"", "is empty", aot.Incomplete},
		{"\n\n", "not an AOT map", aot.NotMap},
		{"starting\napp-1  | " + strings.ReplaceAll(text, "\n", "\napp-1  | "), "text before its map's title at line 2", aot.NotMap},
		{"\x1f\x8b\x08\x00", "compressed", aot.NotMap},
		{"\xff\xfeS\x00", "UTF-16", aot.NotMap},
		{text + text, "second map, from line 22", aot.NotMap},
		{strings.Replace(text, "512", "big", 1), "damaged at line 3", aot.Incomplete},
		{strings.Replace(text, "[End", manyKinds+"[End", 1), "damaged", aot.Incomplete},
		{strings.Replace(text, "[End", "[1.0s][warning][]     12 messages dropped due to async logging\n[End", 1), "-Xlog:async", aot.Incomplete},
	} {
		_, err := aot.Load(write(t, c.text), aot.Options{})
		if refused, ok := errors.AsType[*aot.Error](err); !ok || refused.Fault != c.fault || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: %v; want %q", c.text, err, c.want)
		}
	}
	for end := strings.Index(text, "\n"); end < len(text)-1; end++ {
		if _, err := aot.Load(write(t, text[:end]), aot.Options{}); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut after %d bytes: %v", end, err)
		}
	}
	_, err := aot.Load("testdata/dumped.map", aot.Options{MaxBytes: 500})
	if refused, ok := errors.AsType[*aot.Error](err); !ok || refused.Fault != aot.TooLarge {
		t.Errorf("past MaxBytes: %v", err)
	}
	if _, err := aot.Load("testdata/none.map", aot.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no file: %v", err)
	}
}

func TestPipe(t *testing.T) {
	whole := fixture(t, "named.map")
	for text, want := range map[string]string{whole: "<nil>", whole[strings.Index(whole, "[rw"):]: "lacks the start"} {
		from, to, err := os.Pipe()
		must(t, err)
		_, err = to.WriteString(text)
		must(t, errors.Join(err, to.Close()))
		_, err = aot.Load("pipe", aot.Options{Open: func(string) (*os.File, error) { return from, nil }})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v; want %s", err, want)
		}
	}
}

// TestRotation lays a map over a ring of parts that also holds an earlier run's.
func TestRotation(t *testing.T) {
	run := func(class string, methods int) []string {
		parts := []string{"AOT cache map for app.aot\n"}
		for i := range methods {
			parts[i] += fmt.Sprintf("0x%016x: @@ Method            8192 void %s.m%d()\n", 8192*i, class, i)
			parts = append(parts, "")
		}
		parts[methods-1] += "[End of AOT cache map]\n"
		return parts[:methods]
	}
	old, now := run("old.Run", 4), run("this.Run", 3)
	for name, c := range map[string]struct {
		ring []string
		want string
	}{
		"alone":                  {ring: now[:2]},
		"after an earlier run":   {ring: slices.Concat(old, now[:2])},
		"round the end":          {ring: []string{now[1], old[1], old[2], old[3], now[0]}},
		"over a longer run":      {ring: []string{now[0], now[1], old[2], old[3]}},
		"after a killed run":     {ring: []string{old[0], old[1], now[0], now[1]}},
		"earlier parts deleted":  {ring: []string{"", "", "", now[0], now[1]}},
		"a middle part deleted":  {ring: []string{now[0], ""}, want: "an earlier part is lost"},
		"the first overwritten":  {ring: slices.Concat(old[2:], now[1:2]), want: "an earlier part is lost"},
		"parts of no run at all": {ring: []string{"text\n"}, want: "an earlier part is lost"},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, now[2])
			for i, part := range c.ring {
				if file := fmt.Sprint(path, ".", i); part != "" {
					must(t, os.WriteFile(file, []byte(part), 0o644))
					if strings.Contains(part, "old.Run") {
						must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Hour)))
					}
				}
			}
			var done, size int64
			m, err := aot.Load(path, aot.Options{Progress: func(d, s int64) { done, size = d, s }})
			if c.want != "" {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("%v; want %q", err, c.want)
				}
				return
			}
			must(t, err)
			whole := strings.Join(now, "")
			sameMap(t, m, load(t, write(t, whole)))
			if done != int64(len(whole)) || size != done {
				t.Errorf("progress ended at %d of %d, not %d", done, size, len(whole))
			}
		})
	}
	// A heap object's record has no size, so the last file seems to fit after either part.
	path := write(t, "0x0000000000000010: @@ Object (0x2)\n[End of AOT cache map]\n")
	must(t, os.WriteFile(path+".0", []byte(now[0]+"[heap 0x0000000000000000 - 0x0000000000000018 24 bytes]\n0x0000000000000000: @@ Object (0x0)\n"), 0o644))
	must(t, os.WriteFile(path+".1", []byte("0x0000000000000008: @@ Object (0x1)\n"), 0o644))
	if got := totals(load(t, path))["Object"].Objects; got != 3 {
		t.Errorf("%d objects in three parts", got)
	}

	path = write(t, now[2])
	must(t, os.WriteFile(path+".0", []byte(now[0]), 0o644))
	if _, err := aot.Load(path+".0", aot.Options{}); err == nil || !strings.Contains(err.Error(), "give "+path+",") {
		t.Errorf("one part: %v", err)
	}
}

func TestCompare(t *testing.T) {
	named := fixture(t, "named.map")
	got := aot.Compare(load(t, "testdata/dumped.map"), load(t, "testdata/named.map"))
	slices.SortFunc(got.Differences, func(a, b aot.Difference) int { return aot.ByName(a.Signature, b.Signature) })
	want := []aot.Difference{{Signature: clearCart, Base: onlyCounters}, {Signature: totalOfText, This: onlyCounters}}
	if !slices.Equal(got.Differences, want) || got.OnlyThis != 0 || got.OnlyBase != 1 {
		t.Errorf("got %v, want %v and one method only in the base", got, want)
	}
	moved := load(t, write(t, strings.ReplaceAll(named, "/0x800000011", "/0x00007f0000001c00")))
	if got := aot.Compare(moved, load(t, "testdata/named.map")); len(got.Differences)+got.OnlyThis+got.OnlyBase != 0 {
		t.Errorf("a hidden class at another address gave %v", got)
	}
}

func TestCoverAndIsJava(t *testing.T) {
	m := load(t, "testdata/named.map")
	for name, want := range map[string]aot.Match{
		"shop.Cart.total": {State: aot.Trained, Mixed: true}, total: {State: aot.Trained}, totalOfText: {State: aot.Cached},
		"long shop.Cart.total(long)": {}, "shop.Cart.tot": {}, "Cart.total": {}, "total": {},
		"shop.Cart$$Lambda.run": {State: aot.Cached}, "void shop.Cart$$Lambda$14/0x0000000800c01000.run()": {State: aot.Cached},
	} {
		if got := m.Cover([]string{name}); got[0] != want {
			t.Errorf("%s: %v, want %v", name, got[0], want)
		}
	}
	for place, want := range map[[2]string]bool{
		{"shop.Cart.<init>", "shop/Cart.java"}: true, {"Main.main", "Main.kt"}: true, {"shop.Cart$$Lambda.run", ""}: true, {total, ""}: true,
		{"shop.CartKt.adds an item", "shop/Cart.kt"}: true, {"shop.Cart$$Proxy.run", "shop/<generated>"}: true,
		{"Interpreter", ""}: false, {"I2C/C2I adapters", ""}: false, {"[unknown]", ""}: false, {"/a.b/", ""}: false,
		{"Cart.total", "/srv/q.py"}: false, {"Cart.total", "q.py"}: false, {"Cart.total", "<string>"}: false, {"A.b", "<frozen os.path>"}: false,
		{"module.exports", "[eval]"}: false, {"Module._load", "node:internal/modules"}: false, {"(anonymous)@t.js:1", "t.js"}: false,
	} {
		if got := aot.IsJava(place[0], place[1]); got != want {
			t.Errorf("IsJava(%q, %q) = %v", place[0], place[1], got)
		}
	}
}
