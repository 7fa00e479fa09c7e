package flame

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// picture is the file as a viewer without script reads it.
type picture struct {
	Title  string   `xml:"title"`
	Height int      `xml:"height,attr"`
	Data   []string `xml:"metadata"`
	Groups []struct {
		Lines []struct {
			Class string `xml:"class,attr"`
			Text  string `xml:",chardata"`
		} `xml:"text"`
		Keys   []string `xml:"g>text"`
		Shapes []drawn  `xml:"svg"`
	} `xml:"g"`
}

// drawn is a shape that has text.
type drawn struct {
	X       float64 `xml:"x,attr"`
	Y       int     `xml:"y,attr"`
	Width   float64 `xml:"width,attr"`
	Tooltip string  `xml:"title"`
	Text    string  `xml:"text"`
	Rects   []struct {
		Fill string `xml:"fill,attr"`
	} `xml:"rect"`
}

func (p picture) legend() []string { return p.Groups[0].Keys }
func (p picture) shapes() []drawn  { return p.Groups[1].Shapes }

func (p picture) header(class string) (text string) {
	for _, line := range p.Groups[0].Lines {
		if line.Class == class {
			text += line.Text
		}
	}
	return text
}

// rows has the texts of each row, and a slash between rows.
func rows(shapes []drawn) string {
	var texts []string
	for i, s := range shapes {
		if i > 0 && s.Y != shapes[i-1].Y {
			texts = append(texts, "/")
		}
		texts = append(texts, s.Text)
	}
	return strings.Join(texts, " ")
}

func parse(t testing.TB, svg []byte) (p picture) {
	t.Helper()
	if err := xml.Unmarshal(svg, &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestShapesWithoutScript(t *testing.T) {
	g := shop()
	g.Time = "taken over 1s"
	p := parse(t, render(t, g))
	var got []string
	for _, s := range p.shapes() {
		got = append(got, fmt.Sprintf("%s row %d from %g for %g", s.Text, s.Y/rowHeight, s.X-margin, s.Width))
	}
	want := []string{"all row 0 from 0 for 1180", "main row 1 from 0 for 1180", "parse row 2 from 0 for 590",
		"(*Cart).total row 2 from 590 for 472", "sys_read row 3 from 0 for 354", "parse row 3 from 354 for 236"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if got := p.shapes()[4].Tooltip; got != "sys_read\nkernel, [kernel]\n30.00%, 30 samples, 300 ms" {
		t.Errorf("tooltip %q", got)
	}
	if got := p.header("summary"); got != "100 samples, 1 s in all, taken over 1s" || p.header("note") != "" {
		t.Errorf("summary %q, notes %q", got, p.header("note"))
	}
	if !slices.Equal(p.legend()[:3], []string{"kernel", "native", "more, not drawn"}) {
		t.Errorf("legend %q", p.legend())
	}
}

func TestValuesAreInTheCountersUnit(t *testing.T) {
	for unit, want := range map[string]string{"nanoseconds": "30 ms", "bytes": "28.61 MiB", "faults": "30000000 faults"} {
		g := graph(stack(3, "main"))
		g.Unit = unit
		p := parse(t, render(t, g))
		if p.header("summary") != "3 samples, "+want+" in all" || !strings.HasSuffix(p.shapes()[1].Tooltip, "3 samples, "+want) {
			t.Errorf("%s: header %q, tooltip %q", unit, p.header("summary"), p.shapes()[1].Tooltip)
		}
	}
}

func TestFolding(t *testing.T) {
	trunk := numbered("f", 1000)
	for want, g := range map[string]Graph{
		"all / main / eval save ▸ [unknown] shop +2 / call ▸ lib_write +2 [unknown] shop / ↻ eval +6 lib_match hash / add sys_read": foldable(),
		"all / ▸ f0 +995 / f996 / f997 / f998 / f999": graph(stack(1, trunk...)),
		"all / main / fib / ↻ fib +998":               graph(stack(1, append([]string{"main"}, slices.Repeat([]string{"fib"}, 1000)...)...)),
		// Too short; divided; and across the kernel's edge.
		"all / f / f / f / lib_a / lib_b / lib_c":                  graph(words(1, "f f f lib_a lib_b lib_c")),
		"all / lib_a / lib_b / lib_c lib_x / lib_d lib_y":          graph(words(3, "lib_a lib_b lib_c lib_d"), words(1, "lib_a lib_b lib_x lib_y")),
		"all / lib_a / lib_b / lib_c / ▸ sys_a +2 / sys_d / shout": graph(words(1, "lib_a lib_b lib_c sys_a sys_b sys_c sys_d shout")),
	} {
		if got := rows(parse(t, render(t, g)).shapes()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestANarrowTowerIsCutAndMarked(t *testing.T) {
	p := parse(t, render(t, graph(words(95, "main work"), stack(5, append([]string{"main"}, numbered("f", 1000)...)...))))
	if last := p.shapes()[len(p.shapes())-1]; p.Height > 700 || last.Text != restText {
		t.Errorf("the picture is %d pixels tall, and ends in %q", p.Height, last.Text)
	}
}

func TestTheTiersOfAMethodShareABox(t *testing.T) {
	ran := func(count uint64, caller string, tier view.Tier) fakeview.Sample {
		s := stack(count, caller, "total")
		s.Stack[1].Tier = tier
		return s
	}
	p := parse(t, render(t, graph(ran(2, "hot", view.Interpreted), ran(5, "hot", view.Optimized), ran(2, "hot", view.Baseline), ran(3, "cold", view.Interpreted))))
	got := []string{p.shapes()[3].Tooltip, p.shapes()[4].Tooltip}
	want := []string{"total\noptimized among other tiers, /opt/shop\n75.00%, 9 samples, 90 ms", "total\ninterpreted, /opt/shop\n25.00%, 3 samples, 30 ms"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMarksStandOut(t *testing.T) {
	s := words(1, "main [unknown]")
	s.Truncated = true
	p := parse(t, render(t, graph(s)))
	if got := rows(p.shapes()); got != "all / [truncated] / main / [unknown] shop" {
		t.Fatal(got)
	}
	for _, s := range p.shapes() {
		if isMark := s.Text[0] == '['; isMark != (s.Rects[0].Fill == markColour.String()) || isMark != (len(s.Rects) == 2) {
			t.Errorf("%s is drawn as %v", s.Text, s.Rects)
		}
	}
	if !slices.Equal(p.legend()[:2], []string{"native", "[truncated] [unknown]"}) {
		t.Errorf("legend %q", p.legend())
	}
}

func TestDifferentialGoesByShare(t *testing.T) {
	p := parse(t, render(t, regressed()))
	var got []string
	for _, s := range p.shapes()[2:] {
		var red, green, blue int
		if _, err := fmt.Sscanf(s.Rects[0].Fill, "#%02x%02x%02x", &red, &green, &blue); err != nil {
			t.Fatal(err)
		}
		hue := map[bool]string{red > blue: "red", red < blue: "blue", red == blue: "grey"}[true]
		got = append(got, fmt.Sprintf("%s %g %s", hue, s.Width, s.Tooltip))
	}
	want := []string{
		"red 531 slower\n+30.00 points: 60.00% now, 30.00% in the base\n600 ms now, 3 s in the base",
		"blue 354 faster\n-20.00 points: 20.00% now, 40.00% in the base\n200 ms now, 4 s in the base",
		"grey 236 steady\n+0.00 points: 20.00% now, 20.00% in the base\n200 ms now, 2 s in the base",
		"blue 59 gone\n-10.00 points: 0.00% now, 10.00% in the base\n0 ns now, 1 s in the base",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := p.header("summary"); got != "now:  100 samples, 1 s in allbase: 1000 samples, 10 s in all" {
		t.Errorf("summary %q", got)
	}
}

func TestEmptyGraphsSayWhy(t *testing.T) {
	explained := graph()
	explained.Notes = []string{strings.Repeat("The counter is paused. ", 20)}
	for _, c := range []struct {
		graph  Graph
		notes  string
		shapes int
	}{
		{graph(), "There are no samples in this view.", 0},
		{explained, explained.Notes[0], 0},
		{against(shop()), "The base has no samples in this view.", 6},
		{against(graph(), shopStacks()...), "There are no samples in this view.", 6},
	} {
		if p := parse(t, render(t, c.graph)); p.header("note") != c.notes || len(p.shapes()) != c.shapes {
			t.Errorf("got %q and %d shapes, want %q and %d", p.header("note"), len(p.shapes()), c.notes, c.shapes)
		}
	}
}

func TestUnprintableBytesAreSpelledOut(t *testing.T) {
	p := parse(t, render(t, graph(stack(1, "größe\x00\n\\\xff\uffff\u202e"))))
	if got, want := p.shapes()[1].Text, `größe\000\012\134\377\357\277\277\342\200\256`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, name := range append(markupNames, "", "a\x00\x1b\r\t\xff\ufffe", strings.Repeat("é", 3000), "<a as b<[>::c::<d", "[new ") {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := in(text, 1, text, 1, stack(1, text))
		s.Stack[0].Image = text
		g := graph(s)
		g.Title, g.Unit, g.Time, g.Notes = text, text, text, []string{text}
		p, want := parse(t, render(t, g)), svgtext.Printable(text)
		lines := strings.Split(p.Data[1], "\n")
		name, _, _ := strings.Cut(lines[1], "\t")
		if p.Title != want || p.header("note") != svgtext.Shorten(want, svgtext.CharsIn(graphWidth)) || len(p.shapes()) != 2 || len(lines) != 3 ||
			name != svgtext.Shorten(want, maxNameChars) || !strings.HasSuffix(p.shapes()[1].Tooltip, want) {
			t.Errorf("%q became %+v", text, p)
		}
	})
}

func TestGrepFindsEveryName(t *testing.T) {
	hidden := []string{"folded", `Shop\Cart::total`, "(*Cart).total", "購入"}
	svg := render(t, graph(words(100_000, "main"), stack(1, hidden...)))
	for _, name := range hidden {
		if !bytes.Contains(svg, []byte("\n"+name+"\n")) {
			t.Errorf("no line has %s", name)
		}
	}
}

func TestOrderOfStacksMakesNoDifference(t *testing.T) {
	stacks := deepStacks(1, 200, 10)
	first := render(t, graph(stacks...))
	slices.Reverse(stacks)
	if !bytes.Equal(first, render(t, graph(stacks...))) {
		t.Error("the files differ")
	}
}

// The estimate of a tree's size knows nothing of escapes, or of images.
func TestLargeGraphsStaySmallAndSaySo(t *testing.T) {
	var longNames, longPaths []fakeview.Sample
	for i := range 500 {
		longNames = append(longNames, stack(1, fmt.Sprint(i, strings.Repeat("&", 900))))
		s := stack(1, "f")
		s.Stack[0].Image = fmt.Sprint("/", i, strings.Repeat("&", 900))
		longPaths = append(longPaths, s)
	}
	for name, svg := range map[string][]byte{
		"deep":       renderWithin(t, against(graph(deepStacks(1, 40, 1000)...), deepStacks(2, 40, 1000)...), 100_000),
		"long names": render(t, graph(longNames...)), "long paths": render(t, graph(longPaths...)),
	} {
		if p := parse(t, svg); len(svg) >= maxFileBytes || len(p.Data[1]) < 500 || p.Height > 1300 || !strings.Contains(p.header("note"), leftOutName) {
			t.Errorf("%s: %d bytes, %d pixels tall, notes %q", name, len(svg), p.Height, p.header("note"))
		}
	}
}
