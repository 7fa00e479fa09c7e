package flame

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

func stack(samples uint64, methods ...string) fakeview.Stack {
	s := fakeview.Stack{Weight: view.Weight{Samples: samples, Value: samples * 1000}}
	for _, method := range methods {
		f := view.Frame{Method: method, Image: "/opt/shop", Tier: view.Native}
		if strings.HasPrefix(method, "sys_") {
			f.Image, f.Tier = "[kernel]", view.Kernel
		}
		s.Frames = append(s.Frames, f)
	}
	return s
}

func graph(stacks ...fakeview.Stack) Graph {
	return Graph{Title: "shop", Unit: "nanoseconds", Calls: calls(stacks)}
}

// calls merges the stacks of a profile, and those of its base if there is one.
func calls(profiles ...[]fakeview.Stack) view.CallTree {
	tree := view.CallTree{Calls: []view.Call{{}}, Stacks: make([][]view.StackEnd, len(profiles))}
	frameAt, callAt := map[view.Frame]int32{}, map[view.Call]int32{}
	for i, stacks := range profiles {
		for _, s := range stacks {
			var at int32
			for _, frame := range s.Frames {
				if len(profiles) > 1 {
					frame = ByName(frame)
				}
				if _, known := frameAt[frame]; !known {
					frameAt[frame], tree.Frames = int32(len(tree.Frames)), append(tree.Frames, frame)
				}
				call := view.Call{Caller: at, Frame: frameAt[frame]}
				if callAt[call] == 0 {
					callAt[call], tree.Calls = int32(len(tree.Calls)), append(tree.Calls, call)
				}
				at = callAt[call]
			}
			tree.Stacks[i] = append(tree.Stacks[i], view.StackEnd{Weight: s.Weight, Call: at})
		}
	}
	return tree
}

func shopStacks() []fakeview.Stack {
	return []fakeview.Stack{stack(10, "main"), stack(30, "main", "parse", "sys_read"), stack(20, "main", "parse", "parse"),
		stack(40, "main", "(*Cart).total")}
}

func shop() Graph { return graph(shopStacks()...) }

func regressed() Graph {
	now := []fakeview.Stack{stack(60, "main", "slower"), stack(20, "main", "faster"), stack(20, "main", "steady")}
	base := []fakeview.Stack{stack(300, "main", "slower"), stack(400, "main", "faster"), stack(200, "main", "steady"), stack(100, "main", "gone")}
	base[2].Frames[1].Image = "/opt/old/shop"
	g := graph()
	g.Calls = calls(now, base)
	return g
}

var markupNames = []string{
	`<script>document.documentElement.setAttribute("ran", 1)</script>`,
	`"><image href="#" onerror="document.documentElement.setAttribute('ran', 1)"/>`,
	`]]></metadata></title><!-- &amp; {{.Script}}`,
}

// largeStacks is a skewed call tree with a long tail, as a big program has.
func largeStacks(count int) []fakeview.Stack {
	random := rand.New(rand.NewPCG(1, 2))
	callee := rand.NewZipf(random, 3.2, 1.2, 30)
	var stacks []fakeview.Stack
	for range count {
		s, id := stack(1+random.Uint64N(3), "main"), uint64(0)
		for range 5 + random.IntN(30) {
			id = (id*31 + 7 + callee.Uint64()*977) % 20011
			s.Frames = append(s.Frames, view.Frame{
				Method: fmt.Sprintf("com.shop.Service%d.handle%d", id/20, id%20), Image: "[jit]", Tier: view.Tier(id % 6)})
		}
		stacks = append(stacks, s)
	}
	return stacks
}

func render(t testing.TB, g Graph) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, g); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// picture is the file as a viewer without script reads it.
type picture struct {
	Title  string `xml:"title"`
	Data   string `xml:"metadata"`
	Groups []struct {
		Texts  []string `xml:"text"`
		Keys   []string `xml:"g>text"`
		Shapes []drawn  `xml:"svg"`
	} `xml:"g"`
}

type drawn struct {
	X       float64 `xml:"x,attr"`
	Y       int     `xml:"y,attr"`
	Width   float64 `xml:"width,attr"`
	Tooltip string  `xml:"title"`
	Text    string  `xml:"text"`
	Rect    struct {
		Fill string `xml:"fill,attr"`
	} `xml:"rect"`
}

func (p picture) legend() []string { return p.Groups[0].Keys }
func (p picture) notes() string    { return strings.Join(p.Groups[1].Texts, "") }
func (p picture) shapes() []drawn  { return p.Groups[2].Shapes }

func parse(t testing.TB, svg []byte) (p picture, data scriptData) {
	t.Helper()
	if err := xml.Unmarshal(svg, &p); err != nil {
		t.Fatal(err)
	}
	if p.Data != "" {
		if err := json.Unmarshal([]byte(p.Data), &data); err != nil {
			t.Fatal(err)
		}
	}
	return p, data
}

func TestShapesWithoutScript(t *testing.T) {
	p, _ := parse(t, render(t, shop()))
	var got []string
	for _, s := range p.shapes() {
		got = append(got, fmt.Sprintf("%s row %d from %g for %g", s.Text, s.Y/rowHeight, s.X-margin, s.Width))
	}
	want := []string{"all row 0 from 0 for 1180", "main row 1 from 0 for 1180", "(*Cart).total row 2 from 0 for 472",
		"parse row 2 from 472 for 590", "parse row 3 from 472 for 236", "sys_read row 3 from 708 for 354"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if got := p.shapes()[5].Tooltip; got != "sys_read\nkernel, [kernel]\n30.00%, 30 samples, 30000 nanoseconds" {
		t.Errorf("tooltip %q", got)
	}
	if !slices.Equal(p.legend(), []string{"kernel", "native"}) {
		t.Errorf("legend %q", p.legend())
	}
}

func TestDifferentialGoesByShare(t *testing.T) {
	p, _ := parse(t, render(t, regressed()))
	var got []string
	for _, s := range p.shapes()[2:] {
		var red, green, blue int
		if _, err := fmt.Sscanf(s.Rect.Fill, "#%02x%02x%02x", &red, &green, &blue); err != nil {
			t.Fatal(err)
		}
		hue := map[bool]string{red > blue: "red", red < blue: "blue", red == blue: "grey"}[true]
		got = append(got, fmt.Sprintf("%s %g %s", hue, s.Width, s.Tooltip))
	}
	want := []string{
		"blue 354 faster\n-20.00 points: 20.00% now, 40.00% in the base",
		"blue 59 gone\n-10.00 points: 0.00% now, 10.00% in the base",
		"red 531 slower\n+30.00 points: 60.00% now, 30.00% in the base",
		"grey 236 steady\n+0.00 points: 20.00% now, 20.00% in the base",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyGraphsSayWhy(t *testing.T) {
	explained, noBase, onlyBase := graph(), shop(), graph()
	explained.Notes = []string{strings.Repeat("The counter is paused. ", 20)}
	noBase.Calls, onlyBase.Calls = calls(shopStacks(), nil), calls(nil, shopStacks())
	for _, c := range []struct {
		graph  Graph
		notes  string
		shapes int
	}{
		{graph(), "There are no samples in this view.", 0},
		{explained, explained.Notes[0], 0},
		{noBase, "The base has no samples in this view.", 6},
		{onlyBase, "There are no samples in this view.", 6},
	} {
		if p, _ := parse(t, render(t, c.graph)); p.notes() != c.notes || len(p.shapes()) != c.shapes {
			t.Errorf("got %q and %d shapes, want %q and %d", p.notes(), len(p.shapes()), c.notes, c.shapes)
		}
	}
}

func TestUnprintableBytesAreSpelledOut(t *testing.T) {
	p, _ := parse(t, render(t, graph(stack(1, "größe\x00\n\\\xff\uffff\u202e"))))
	if got, want := p.shapes()[1].Text, `größe\000\012\134\377\357\277\277\342\200\256`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, name := range append(markupNames, "", "a\x00\x1b\r\xff\ufffe", strings.Repeat("é", 3000)) {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := stack(1, text)
		s.Frames[0].Image = text
		p, data := parse(t, render(t, Graph{Title: text, Unit: text, Notes: []string{text}, Calls: calls([]fakeview.Stack{s})}))
		want := svgtext.Printable(text)
		if p.Title != want || p.notes() != want || data.Unit != want || len(p.shapes()) != 2 ||
			data.Names[data.Name[1]] != svgtext.Shorten(want, maxNameChars) || !strings.HasSuffix(p.shapes()[1].Tooltip, want) {
			t.Errorf("%q became %+v", text, p)
		}
	})
}

func TestLargeGraphsStaySmall(t *testing.T) {
	var flat, longPaths []fakeview.Stack
	for i := range 100_000 {
		flat = append(flat, stack(1, fmt.Sprintf("std::vector<std::pair<int, T%d>>::push_back", i)))
		s := stack(1, "f")
		s.Frames[0].Image = fmt.Sprintf("/%0200d", i)
		longPaths = append(longPaths, s)
	}
	for name, stacks := range map[string][]fakeview.Stack{"deep": largeStacks(100_000), "flat": flat, "long paths": longPaths} {
		svg := render(t, graph(stacks...))
		p, data := parse(t, svg)
		t.Logf("%s: %d bytes, %d shapes, %d frames", name, len(svg), len(p.shapes()), len(data.Depth))
		if len(svg) > 4<<20 || len(data.Omitted) == 0 {
			t.Errorf("%s: %d bytes, %d marks of frames left out", name, len(svg), len(data.Omitted))
		}
	}
}

// Whatever is left out, each frame that is shown has the weight of the stacks that begin with it, and so do its callees.
func TestBoxesMatchANaiveCount(t *testing.T) {
	stacks := largeStacks(300)
	through, keepEnd := map[string]uint64{}, map[string]uint64{}
	for _, s := range stacks {
		path := "all"
		through[path] += s.Value
		for _, f := range s.Frames {
			path += ";" + f.Method
			through[path] += s.Value
		}
		keepEnd[path] += s.Value
	}
	tree := newTree(graph(stacks...))
	for _, budget := range []int{100, 5000, math.MaxInt} {
		var names []string
		inCallees := map[string]uint64{}
		shown := map[string]uint64{}
		for _, b := range tree.boxes(budget, 0) {
			inCallees[strings.Join(names[:b.depth], ";")] += b.value
			if names = append(names[:b.depth], tree.labels[b.label].Method); b.label != omittedLabel {
				shown[strings.Join(names, ";")] = b.value
			}
		}
		for path, value := range shown {
			if value != through[path] || value-inCallees[path] != keepEnd[path] {
				t.Fatalf("budget %d, %s: %d with %d in callees, want %d with %d of its own", budget, path, value, inCallees[path], through[path], keepEnd[path])
			}
		}
		if budget == math.MaxInt && len(shown) != len(through) {
			t.Errorf("%d of %d frames", len(shown), len(through))
		}
	}
}

func TestOrderOfStacksMakesNoDifference(t *testing.T) {
	stacks := largeStacks(5000)
	first := render(t, graph(stacks...))
	slices.Reverse(stacks)
	if !bytes.Equal(first, render(t, graph(stacks...))) {
		t.Error("the files differ")
	}
}

func TestWriteErrorIsReturned(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := Write(w, shop()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestMarkersHaveNoTier(t *testing.T) {
	s := stack(1, "[truncated]", "main")
	s.Frames[0].Tier = view.NoTier
	p, _ := parse(t, render(t, graph(s)))
	if got := p.shapes()[1].Rect.Fill; got != greyColour.String() || !slices.Equal(p.legend(), []string{"native"}) {
		t.Errorf("fill %s, legend %q", got, p.legend())
	}
}
