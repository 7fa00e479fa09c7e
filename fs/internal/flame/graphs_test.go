package flame

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// frame is the program's own, but for the names that start with sys_ and lib_.
func frame(method string) fakeview.Frame {
	switch {
	case strings.HasPrefix(method, "sys_"):
		return fakeview.Frame{Method: method, Image: "[kernel]", Tier: view.Kernel}
	case strings.HasPrefix(method, "lib_"):
		return fakeview.Frame{Method: method, Image: "/usr/lib/libz.so.1", Tier: view.Native}
	}
	return fakeview.Frame{Method: method, Image: "/opt/shop", Tier: view.Native}
}

// stack is some samples of 10 ms, of the process shop.
func stack(count uint64, methods ...string) fakeview.Sample {
	s := fakeview.Sample{Process: fakeview.Process{PID: 10, Name: "shop"}, TID: 10, Thread: "shop", Count: count}
	for _, method := range methods {
		s.Stack = append(s.Stack, frame(method))
	}
	return s
}

func words(count uint64, methods string) fakeview.Sample {
	return stack(count, strings.Fields(methods)...)
}

func in(program string, pid int32, thread string, tid int32, s fakeview.Sample) fakeview.Sample {
	s.Process, s.Thread, s.TID = fakeview.Process{PID: pid, Name: program}, thread, tid
	return s
}

func side(stacks ...fakeview.Sample) Side { return Side{View: fakeview.New(stacks, 0, time.Second)} }

func graph(stacks ...fakeview.Sample) Graph {
	return Graph{Title: "shop", Unit: "nanoseconds", Side: side(stacks...)}
}

func against(g Graph, base ...fakeview.Sample) Graph {
	g.Base = new(side(base...))
	return g
}

func shopStacks() []fakeview.Sample {
	return []fakeview.Sample{words(10, "main"), words(30, "main parse sys_read"), words(20, "main parse parse"), words(40, "main (*Cart).total")}
}

func shop() Graph { return graph(shopStacks()...) }

func regressed() Graph {
	moved := in("shop", 77, "shop", 77, words(200, "main steady"))
	moved.Stack[1].Image = "/opt/old/shop"
	return against(graph(words(60, "main slower"), words(20, "main faster"), words(20, "main steady")),
		words(300, "main slower"), words(400, "main faster"), moved, words(100, "main gone"))
}

// foldable has a run of each kind.
func foldable() Graph {
	return graph(
		words(40, "main eval call eval call eval call eval add"), words(10, "main eval call eval call eval call eval call eval add"),
		words(29, "main save lib_write lib_flush lib_deflate lib_match sys_read"), words(1, "main save lib_write lib_crc"),
		words(20, "main [unknown] [unknown] [unknown] [unknown] hash"))
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

var markupNames = []string{
	`<script>document.documentElement.setAttribute("ran", 1)</script>`,
	`"><image href="#" onerror="document.documentElement.setAttribute('ran', 1)"/>`,
	`]]></metadata></title><!-- &amp; {{.Data}}`,
	"__proto__",
	"購入カート🛒",
}

// serviceStacks is a skewed call tree with a long tail, recursion, libraries and tiers, in 40 threads, as a large Java
// program has. Nearly all of its stacks differ.
func serviceStacks(seed uint64, count int) []fakeview.Sample {
	random := rand.New(rand.NewPCG(seed, 2))
	callee := rand.NewZipf(random, 3.2, 1.2, 30)
	methods := make([]fakeview.Frame, 20011)
	for id := range methods {
		owner := []string{"com.shop", "java.util"}[id%3%2]
		methods[id] = fakeview.Frame{Method: fmt.Sprintf("%s.Service%d.handle%d", owner, id/20, id%20), Image: "[jit]", Tier: view.Interpreted + view.Tier(id%3)}
	}
	var stacks []fakeview.Sample
	for range count {
		tid, id := 100+random.Int32N(40), uint64(0)
		s := in("java", 100+tid/20*20%100, fmt.Sprint("worker-", tid%8), tid, stack(1+random.Uint64N(3), "main"))
		for range 15 + random.IntN(25) {
			id = (id*31 + 7 + callee.Uint64()*977) % uint64(len(methods))
			if s.Stack = append(s.Stack, methods[id]); id%11 == 0 {
				s.Stack = append(s.Stack, s.Stack[max(1, len(s.Stack)-4):]...)
			} else if id%7 == 0 && random.IntN(4) == 0 {
				s.Stack[len(s.Stack)-1].Tier = view.JIT
			}
		}
		stacks = append(stacks, s)
	}
	return stacks
}

// deepStacks share only their first few frames.
func deepStacks(seed uint64, count, depth int) []fakeview.Sample {
	random, methods := rand.New(rand.NewPCG(seed, 3)), numbered("visit", 3000)
	var stacks []fakeview.Sample
	for i := range count {
		s := in("shop", 10, "shop", 10+int32(i%2), stack(1, "main"))
		for len(s.Stack) < depth {
			s.Stack = append(s.Stack, frame(methods[random.IntN(min(len(methods), 1+len(s.Stack)*3))]))
		}
		stacks = append(stacks, s)
	}
	return stacks
}

func render(t testing.TB, g Graph) []byte { return renderWithin(t, g, treeBytes) }

func renderWithin(t testing.TB, g Graph, budget int) []byte {
	t.Helper()
	svg, err := draw(g, budget)
	if err != nil {
		t.Fatal(err)
	}
	return svg
}
