package flame

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/proffs/proffs/testdata/need"
)

var screenshots = flag.String("screenshots", "", "keep a picture of each browser test's last state in this `directory`")

const windowHeight = 700

// startBrowser runs headless Chromium. chromedp turns its sandbox off for root, and only for root.
func startBrowser(t testing.TB) context.Context {
	path := need.Program(t, "chromium")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

type tab struct {
	testing.TB
	ctx    context.Context
	opened float64 // when it was first drawn
}

// open shows a file in a window as wide as the plain shapes.
func open(ctx context.Context, t testing.TB, svg []byte) tab {
	file := filepath.Join(t.TempDir(), "flame.svg")
	if err := os.WriteFile(file, svg, 0o644); err != nil {
		t.Fatal(err)
	}
	b := tab{TB: t, ctx: ctx}
	run(b, chromedp.EmulateViewport(pageWidth, windowHeight))
	run(b, chromedp.Navigate("file://"+file))
	b.opened = b.awaitPaint() // Chromium drops clicks until then
	t.Cleanup(func() {
		if *screenshots != "" {
			name := filepath.Join(*screenshots, filepath.Base(t.Name())+".png")
			if err := os.WriteFile(name, run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				t.Error(err)
			}
		}
	})
	return b
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// awaitPaint returns when the page has next been drawn, in milliseconds since the browser was sent to it.
func (b tab) awaitPaint() float64 {
	b.Helper()
	return run(b, chromedp.Evaluate[float64](
		"new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))", chromedp.EvalAwaitPromise))
}

type rectangle struct{ X, Y, Width float64 }

func (b tab) bounds(element string) rectangle {
	b.Helper()
	return run(b, chromedp.Evaluate[rectangle]("(r => ({X: r.x + r.width/2, Y: r.y + r.height/2, Width: r.width}))("+element+".getBoundingClientRect())"))
}

func (b tab) click(element string, options ...chromedp.MouseOption) {
	b.Helper()
	r := b.bounds(element)
	run(b, chromedp.MouseClickXY(r.X, r.Y, options...))
}

func (b tab) hover(element string) {
	b.Helper()
	r := b.bounds(element)
	run(b, chromedp.MouseEvent("mouseMoved", r.X, r.Y))
}

// want checks the text of the elements that the selector finds, in any order.
func (b tab) want(selector string, texts ...string) {
	b.Helper()
	got := run(b, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(texts))) {
		b.Errorf("%s: got %q, want %q", selector, got, texts)
	}
}

func (b tab) number(expression string) int {
	b.Helper()
	return run(b, chromedp.Evaluate[int](expression))
}

func frameNamed(name string) string {
	return fmt.Sprintf("[...document.querySelectorAll('#frames text')].find(e => e.textContent === %q).parentNode.firstChild", name)
}

func selected(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (b tab) press(id string) {
	b.Helper()
	b.click(selected("#" + id))
}

func (b tab) search(keys string) {
	b.Helper()
	b.press("search")
	run(b, chromedp.KeyEvent(keys))
}

// shapes returns what the script has drawn with text, and the tooltip that each shows.
func (b tab) shapes() []drawn {
	b.Helper()
	return run(b, chromedp.Evaluate[[]drawn](`[...document.querySelectorAll('#frames > svg')].map(e => {
		e.firstChild.dispatchEvent(new MouseEvent('mousemove', {bubbles: true}));
		const [X, Y, Width] = ['x', 'y', 'width'].map(name => Number(e.getAttribute(name)));
		const Rects = [...e.querySelectorAll('rect')].map(rect => ({Fill: rect.getAttribute('fill')}));
		return {X, Y, Width, Rects, Text: e.textContent, Tooltip: document.getElementById('tooltip').textContent};
	})`))
}

func (b tab) wantRows(want string) {
	b.Helper()
	if got := rows(b.shapes()); got != want {
		b.Errorf("got  %s\nwant %s", got, want)
	}
}
