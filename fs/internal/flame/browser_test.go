package flame

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

type opener func(svg []byte) tab

func TestInBrowser(t *testing.T) {
	ctx := startBrowser(t)
	for name, test := range map[string]func(*testing.T, opener){
		"zoom": testZoom, "deep zoom": testDeepZoom, "search": testSearch, "folds": testFolds, "roots": testRoots, "callers and callees": testCallersAndCallees,
		"differential": testDifferential, "markup": testMarkup, "narrow": testNarrow, "pruned": testPruned, "notes": testNotes,
		"first picture": testScriptDrawsThePlainShapes, "model": testSwitchesMatchANaiveCount,
	} {
		t.Run(name, func(t *testing.T) { test(t, func(svg []byte) tab { return open(ctx, t, svg) }) })
	}
}

func testZoom(t *testing.T, open opener) {
	b := open(render(t, shop()))
	wantShare := func(name string, share float64) {
		t.Helper()
		if got := b.bounds(frameNamed(name)).Width / graphWidth; got < share-0.005 || got > share+0.005 {
			t.Errorf("%s is %.3f of the width, want %.3f", name, got, share)
		}
	}
	wantShare("sys_read", 0.3)
	b.click(frameNamed("parse"))
	wantShare("sys_read", 0.6)
	b.wantRows("all / main / parse / sys_read parse")
	b.want(".caller text", "all", "main")
	b.click(frameNamed("main"))
	wantShare("sys_read", 0.3)
	b.click(frameNamed("sys_read"))
	wantShare("sys_read", 1)
	b.press("reset")
	wantShare("(*Cart).total", 0.4)
	b.hover(frameNamed("main"))
	b.want("#tooltip:not([hidden])", "main\nnative, /opt/shop\n100.00%, 100 samples, 1 s\nself: 10.00%, 10 samples, 100 ms")
}

// A tower that is cut to keep the page short can be followed, and the callers do not push it off the screen.
func testDeepZoom(t *testing.T, open opener) {
	b := open(render(t, graph(words(95, "main work"), stack(5, append([]string{"main"}, numbered("f", 40)...)...))))
	if height := b.number("document.documentElement.height.baseVal.value"); height > windowHeight+100 {
		t.Errorf("the page is %d pixels tall", height)
	}
	b.click(frameNamed(restText))
	b.wantRows("all / … 24 frames / f23 / f24 / f25 / f26 / f27 / f28 / f29 / f30 / f31 / f32 / f33 / f34 / f35 / f36 / f37 / f38 / f39")
	b.click(frameNamed("… 24 frames"))
	b.want(".caller text", "all", "… 17 frames", "f16", "f17", "f18", "f19", "f20", "f21")
}

func testSearch(t *testing.T, open opener) {
	b := open(render(t, shop()))
	b.search("PARSE")
	b.want(".match text", "parse", "parse")
	b.want("#matched", "Matched: 50.00%, 50 samples, 500 ms") // recursion counts once
	b.press("reversed")
	b.want(".match text", "parse", "parse", "parse")
	run(b, chromedp.KeyEvent(kb.Escape))
	b.want(".match")
	b.want("#matched", "")
	b.search("(*cart")
	b.want("#matched", "Matched: 40.00%, 40 samples, 400 ms")
	run(b, chromedp.KeyEvent(kb.Escape+"/^sys|total$/"))
	b.want("#matched", "Matched: 70.00%, 70 samples, 700 ms")
	run(b, chromedp.KeyEvent(kb.Enter))
	b.want(".focus text", "(*Cart).total")
}

func testFolds(t *testing.T, open opener) {
	b := open(render(t, foldable()))
	closed := rows(b.shapes())
	b.search("lib_flush")
	b.want(".holds text", "▸ lib_write +2")
	b.click(frameNamed("▸ lib_write +2"))
	b.want(".match text", "lib_flush")
	b.click(frameNamed("↻ eval +6"))
	b.click(frameNamed("▸ [unknown] shop +2"))
	opened := rows(b.shapes())
	b.press("fold")
	b.wantRows(opened)
	if strings.ContainsAny(opened, "▸↻") || strings.Count(opened, "/") != 11 {
		t.Errorf("opened: %s", opened)
	}
	b.press("fold")
	b.wantRows(closed)
	b.press("reversed")
	b.click(frameNamed("add"))
	b.wantRows("all / add / eval / call / ↻ eval +6 / main")

	b = open(render(t, graph(stack(1, numbered("f", 14)...))))
	b.click(frameNamed("▸ f0 +9"))
	b.wantRows("all / " + strings.Join(numbered("f", 14), " / "))
}

func testRoots(t *testing.T, open opener) {
	b := open(render(t, graph(in("db", 1, "db", 1, words(4, "main scan")), in("db", 1, "wal", 2, words(3, "main flush")),
		in("db", 3, "db", 3, words(2, "main scan")), in("web", 4, "web", 4, words(1, "main serve")))))
	b.wantRows("all / main / scan flush serve")
	b.press("program")
	b.wantRows("all / db web / main main / scan flush serve")
	b.press("process")
	b.wantRows("all / db 1 db 3 web 4 / main main main / scan flush scan serve")
	b.press("thread")
	b.click(frameNamed("wal 2"))
	b.wantRows("all / db 1 / wal 2 / main / flush")
	b.want("#lacks", "")
}

func testCallersAndCallees(t *testing.T, open opener) {
	b := open(render(t, graph(words(5, "main load parse lex"), words(3, "main check parse parse lex"), words(1, "main check parse emit"), words(6, "main idle"))))
	b.press("around")
	b.want(".focus text", "lex") // with no click yet, the method with most samples of its own
	b.press("down")
	b.click(frameNamed("parse"))
	b.press("around")
	b.wantRows("main main / load check / parse / lex parse emit / lex")
	b.hover(frameNamed("parse"))
	b.want("#tooltip", "parse\nnative, /opt/shop\n60.00%, 9 samples, 90 ms")
	b.click(frameNamed("check"))
	b.wantRows("main / check / parse / lex parse emit / lex")
	b.click(frameNamed("emit"), chromedp.ButtonModifiers(chromedp.ModifierShift))
	b.wantRows("main / check / parse / emit")
	b.want(".focus text", "emit")
}

func testDifferential(t *testing.T, open opener) {
	b := open(render(t, regressed()))
	b.search("gone")
	b.want("#matched", "Matched: 0.00% now, 10.00% in the base")
	b.press("reversed")
	b.press("process")
	b.wantRows("all / shop / slower faster steady gone / main main main main")
	b.hover(frameNamed("slower"))
	b.want("#tooltip", "slower\n+30.00 points: 60.00% now, 30.00% in the base\n600 ms now, 3 s in the base")
	b.click(frameNamed("main"), chromedp.ButtonModifiers(chromedp.ModifierShift))
	b.wantRows("main / slower faster steady gone")
	if shapes := b.shapes(); shapes[1].Rects[0].Fill != moreColour.String() || shapes[3].Rects[0].Fill != sameColour.String() {
		t.Errorf("colours: %v", shapes)
	}
}

func testMarkup(t *testing.T, open opener) {
	names := append(slices.Clone(markupNames), "a\x1b[2J\n\tb")
	g := graph(in(markupNames[4], 1, "<b>\x07", 2, stack(1, names...)))
	g.Title, g.Notes = markupNames[0], markupNames
	b := open(render(t, g))
	b.press("thread")
	for _, name := range names {
		name = svgtext.Printable(name)
		b.click(frameNamed(name))
		b.hover(frameNamed(name))
		b.want("#tooltip", name+"\nnative, /opt/shop\n100.00%, 1 sample, 10 ms")
	}
	b.click(frameNamed(`<b>\007 2`))
	b.want(".caller text", "all", markupNames[4]+" 1")
	b.want("#notes div", markupNames...)
	b.want("[ran], image, b, parsererror")
	if n := b.number("performance.getEntriesByType('resource').length"); n != 0 {
		t.Errorf("%d resources were fetched", n)
	}
}

func testNotes(t *testing.T, open opener) {
	g := shop()
	g.Notes = []string{strings.Repeat("12 samples were lost. ", 20)}
	b := open(render(t, g))
	before := b.bounds(frameNamed("all")).Y
	b.press("notes")
	if after := b.bounds(frameNamed("all")).Y; after < before+30 {
		t.Errorf("the graph went from %g to %g as a note of three lines opened", before, after)
	}
}

func testNarrow(t *testing.T, open opener) {
	var stacks []fakeview.Sample
	for _, name := range numbered("f", 1000) {
		stacks = append(stacks, stack(1, name))
	}
	b := open(render(t, graph(stacks...)))
	b.search("f500")
	b.click(selected(".holds rect"))
	b.click(selected(".match rect"))
	b.wantRows("all / f500")
}

func testPruned(t *testing.T, open opener) {
	stacks := serviceStacks(1, 1000)
	b := open(renderWithin(t, graph(stacks...), 250_000))
	b.search("Service11.")
	var matching, all, bound float64
	for _, s := range stacks {
		all += float64(s.Count)
		if slices.ContainsFunc(s.Stack, func(f fakeview.Frame) bool { return strings.Contains(f.Method, "Service11.") }) {
			matching += float64(s.Count)
		}
	}
	got, truth := run(b, chromedp.Evaluate[string](selected("#matched")+".textContent")), 100*matching/all
	if _, err := fmt.Sscanf(got, "Matched: at least %f", &bound); err != nil || bound > truth+0.005 || bound < truth/2 {
		t.Errorf("got %q, and the truth is %.2f%%", got, truth)
	}
}

func testScriptDrawsThePlainShapes(t *testing.T, open opener) {
	service, inBytes := graph(serviceStacks(1, 500)...), foldable()
	inBytes.Unit = "bytes"
	byRate := against(service, serviceStacks(2, 300)...)
	byRate.Rates = &Rates{Unit: "CPUs", Decimals: 4, Now: 3e9, Base: 2e9}
	wide := graph(stack(20, "main"), stack(1, "店.購入カート購入カート", "a::Index<購入カート>::find🛒🛒🛒🛒"), stack(1, numbered("f", 100)...))
	for _, svg := range [][]byte{render(t, inBytes), render(t, service), renderWithin(t, service, 2000), render(t, byRate), render(t, wide)} {
		isRest := func(s drawn) bool { return strings.HasPrefix(s.Tooltip, restText) } // the script splits the wide ones
		want, got := slices.DeleteFunc(parse(t, svg).shapes(), isRest), slices.DeleteFunc(open(svg).shapes(), isRest)
		for i := range min(len(got), len(want)) {
			got[i].Tooltip = got[i].Tooltip[:min(len(got[i].Tooltip), len(want[i].Tooltip))] // it adds lines
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.06)); diff != "" || len(got) < 5 {
			t.Errorf("%d shapes: %s", len(got), diff)
		}
	}
}

// widthsByPath names each shape by the shapes above it.
func widthsByPath(shapes []drawn) map[string]float64 {
	widths, paths := map[string]float64{}, make([]string, len(shapes))
	for i, s := range shapes {
		for j, above := range shapes[:i] {
			if middle := s.X + s.Width/2; above.Y == s.Y-rowHeight && above.X < middle && middle < above.X+above.Width {
				paths[i] = paths[j]
			}
		}
		paths[i] += s.Text + ";"
		widths[paths[i]] = s.Width
	}
	return widths
}

func testSwitchesMatchANaiveCount(t *testing.T, open opener) {
	for seed := range uint64(3) {
		checkSwitches(t, open, rand.New(rand.NewPCG(seed, 1)), 1+int(seed))
	}
}

func checkSwitches(t *testing.T, open opener, random *rand.Rand, outermostNames int) {
	var stacks []fakeview.Sample
	for range 20 { // few enough for each box to have its text
		methods := []string{string(rune('a' + random.IntN(outermostNames)))}
		for range random.IntN(5) {
			methods = append(methods, string(rune('a'+random.IntN(3))))
		}
		tid := 1 + random.Int32N(6)
		stacks = append(stacks, in(fmt.Sprint("p", tid/4), 1+tid/2, "t", tid, stack(1, methods...)))
	}
	b := open(render(t, graph(stacks...)))
	b.press("fold")
	check := func(what string, shapes []drawn, pathOf func(s fakeview.Sample, methods []string) []string) {
		want, counted := map[string]float64{}, 0.0
		for _, s := range stacks {
			var methods []string
			for _, f := range s.Stack {
				methods = append(methods, f.Method)
			}
			path := pathOf(s, methods)
			counted += float64(min(len(path), 1))
			for i := range path {
				want[strings.Join(path[:i+1], ";")+";"] += graphWidth
			}
		}
		for path := range want {
			want[path] /= counted
		}
		if diff := cmp.Diff(want, widthsByPath(shapes), cmpopts.EquateApprox(0, 0.01)); diff != "" {
			t.Errorf("%s: %s", what, diff)
		}
	}
	for _, mode := range []string{"reversed", "down"} {
		b.press(mode)
		for _, root := range []string{"program", "process", "thread", "all"} {
			b.press(root)
			check(mode+" "+root, b.shapes(), func(s fakeview.Sample, methods []string) []string {
				if mode == "reversed" {
					slices.Reverse(methods)
				}
				process := fmt.Sprint(s.Process.Name, " ", s.Process.PID)
				roots := map[string][]string{"program": {s.Process.Name}, "process": {process}, "thread": {process, fmt.Sprint("t ", s.TID)}}
				return slices.Concat([]string{"all"}, roots[root], methods)
			})
		}
	}
	b.click(frameNamed("b"), chromedp.ButtonModifiers(chromedp.ModifierShift))
	shapes := b.shapes()
	focus := b.number("[...document.querySelectorAll('#frames > svg')].findIndex(e => e.matches('.focus'))")
	check("callees", shapes[focus:], func(_ fakeview.Sample, methods []string) []string {
		if at := slices.Index(methods, "b"); at >= 0 {
			return methods[at:]
		}
		return nil
	})
	callers := shapes[:focus+1]
	slices.Reverse(callers)
	for i := range callers {
		callers[i].Y *= -1
	}
	check("callers", callers, func(_ fakeview.Sample, methods []string) []string {
		methods = methods[:slices.Index(methods, "b")+1]
		slices.Reverse(methods)
		return methods
	})
}
