package flame

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/testdata/need"
)

var screenshots = flag.String("screenshots", "", "keep a picture of each browser test's last state in this `directory`")

// startBrowser runs headless Chromium. chromedp turns its sandbox off for root, and only for root.
func startBrowser(t *testing.T) context.Context {
	path := need.Program(t, "chromium")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1300, 900))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

type tab struct {
	*testing.T
	ctx context.Context
}

func open(ctx context.Context, t *testing.T, g Graph) tab {
	file := filepath.Join(t.TempDir(), "flame.svg")
	if err := os.WriteFile(file, render(t, g), 0o644); err != nil {
		t.Fatal(err)
	}
	b := tab{t, ctx}
	run(b, chromedp.Navigate("file://"+file))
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

type rectangle struct{ X, Y, Width float64 }

func (b tab) bounds(element string) rectangle {
	b.Helper()
	return run(b, chromedp.Evaluate[rectangle]("(r => ({X: r.x + r.width/2, Y: r.y + r.height/2, Width: r.width}))("+element+".getBoundingClientRect())"))
}

func (b tab) click(element string) {
	b.Helper()
	r := b.bounds(element)
	run(b, chromedp.MouseClickXY(r.X, r.Y))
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
	return fmt.Sprintf("[...document.querySelectorAll('#frames text')].find(e => e.textContent === %q).previousSibling", name)
}

func selected(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func TestInBrowser(t *testing.T) {
	ctx := startBrowser(t)

	t.Run("zoom", func(t *testing.T) {
		b := open(ctx, t, shop())
		whole := b.bounds(frameNamed("all")).Width
		wantShare := func(name string, share float64) {
			t.Helper()
			if got := b.bounds(frameNamed(name)).Width / whole; got < share-0.005 || got > share+0.005 {
				t.Errorf("%s is %.3f of the width, want %.3f", name, got, share)
			}
		}
		wantShare("sys_read", 0.3)
		b.click(frameNamed("parse"))
		wantShare("sys_read", 0.6)
		b.want("#frames text", "all", "main", "parse", "parse", "sys_read")
		b.want(".caller text", "all", "main")
		b.click(frameNamed("main"))
		wantShare("sys_read", 0.3)
		b.click(frameNamed("sys_read"))
		wantShare("sys_read", 1)
		b.click(selected("#reset"))
		wantShare("(*Cart).total", 0.4)
		b.hover(frameNamed("sys_read"))
		b.want("#tooltip:not([hidden])", "sys_read\nkernel, [kernel]\n30.00%, 30 samples, 30000 nanoseconds")
	})

	t.Run("search", func(t *testing.T) {
		b := open(ctx, t, shop())
		b.click(selected("#search"))
		run(b, chromedp.KeyEvent("PARSE"))
		b.want(".match text", "parse", "parse")
		b.want("#matched", "Matched: 50.00%") // recursion counts once
		run(b, chromedp.KeyEvent(kb.Escape))
		b.want(".match")
		b.want("#matched", "")
		run(b, chromedp.KeyEvent("(*cart"))
		b.want("#matched", "Matched: 40.00%")
		run(b, chromedp.KeyEvent(kb.Escape+"/^sys|total$/"))
		b.want("#matched", "Matched: 70.00%")
	})

	t.Run("differential", func(t *testing.T) {
		b := open(ctx, t, regressed())
		b.click(selected("#search"))
		run(b, chromedp.KeyEvent("gone"))
		b.want("#matched", "Matched: 0.00% now, 10.00% in the base")
		b.hover(frameNamed("slower"))
		b.want("#tooltip", "slower\n+30.00 points: 60.00% now, 30.00% in the base")
	})

	t.Run("markup", func(t *testing.T) {
		g := graph(stack(1, markupNames...))
		g.Title, g.Notes = markupNames[0], markupNames
		b := open(ctx, t, g)
		for _, name := range markupNames {
			b.click(frameNamed(name))
			b.hover(frameNamed(name))
			b.want("#tooltip", name+"\nnative, /opt/shop\n100.00%, 1 samples, 1000 nanoseconds")
		}
		b.want("#notes text", markupNames...)
		b.want("[ran], image, parsererror")
		if n := b.number("performance.getEntriesByType('resource').length"); n != 0 {
			t.Errorf("%d resources were fetched", n)
		}
	})

	t.Run("narrow", func(t *testing.T) {
		var stacks []fakeview.Stack
		for i := range 1000 {
			stacks = append(stacks, stack(1, fmt.Sprintf("f%d", i)))
		}
		b := open(ctx, t, graph(stacks...))
		b.click(selected("#search"))
		run(b, chromedp.KeyEvent("f500"))
		b.click(selected(".match rect"))
		b.want(".match text", "f500")
	})

	t.Run("large", func(t *testing.T) {
		stacks := largeStacks(100_000)
		g := graph(stacks...)
		g.Notes = []string{"12 samples were lost"}
		b := open(ctx, t, g)
		if n := b.number("document.querySelectorAll('#frames rect').length"); n < 500 || n > 20_000 {
			t.Errorf("%d frames are drawn", n)
		}
		b.click(selected("#search"))
		run(b, chromedp.KeyEvent("Service11."))
		var matching, all, bound float64
		for _, s := range stacks {
			all += float64(s.Value)
			if slices.ContainsFunc(s.Frames, func(f view.Frame) bool { return strings.Contains(f.Method, "Service11.") }) {
				matching += float64(s.Value)
			}
		}
		got, truth := run(b, chromedp.Evaluate[string](selected("#matched")+".textContent")), 100*matching/all
		if _, err := fmt.Sscanf(got, "Matched: at least %f", &bound); err != nil || bound > truth+0.005 || bound < truth-3 {
			t.Errorf("got %q, and the truth is %.2f%%", got, truth)
		}
	})
}
