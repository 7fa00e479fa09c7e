package tree

import (
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/testdata/fake"
)

// shop has overloads, stripped functions, an offset that two images share, libraries, and threads whose names were cut.
func shop() view.View {
	type frames = []fakeview.Frame
	const program, libc = "/srv/shop", "/usr/lib/libc.so.6"
	at := func(image string, offset uint64, method, parameters string) fakeview.Frame {
		return fakeview.Frame{Image: image, Offset: offset, Method: method, Signature: method + parameters, Tier: view.Native}
	}
	main, ofInt, ofDouble := at(program, 0x1000, "main", ""), at(program, 0x1100, "shop::f", "(int)"), at(program, 0x1200, "shop::f", "(double)")
	stripped := func(offset uint64) fakeview.Frame { return at("/usr/bin/cc", offset, "[unknown]", "") }
	memcpy, fault := at(libc, 0x1100, "memcpy", ""), fakeview.Frame{Image: "[kernel]", Method: "page_fault", Tier: view.Kernel}
	var samples []fakeview.Sample
	add := func(pid, tid int32, count uint64, stack frames) {
		samples = append(samples, fakeview.Sample{
			At: time.Second, Process: fakeview.Process{PID: pid, Name: "checkout-server"}, TID: tid, Thread: "checkout-worker", Count: count, Stack: stack,
		})
	}
	add(10, 11, 32, frames{main, ofInt})
	add(10, 12, 8, frames{main, ofDouble})
	add(10, 12, 10, frames{main, ofDouble, memcpy})
	add(10, 12, 5, frames{main, ofInt, memcpy, fault})
	add(10, 12, 4, frames{{Image: "[jit]", Method: "Cart.total", Tier: view.Optimized}})
	add(10, 12, 1, frames{fault})
	add(20, 20, 20, frames{stripped(0x2000), stripped(0x2100), stripped(0x2300)})
	add(20, 20, 10, frames{stripped(0x2000), stripped(0x2200), stripped(0x2300)})
	add(20, 20, 7, frames{stripped(0x2000), stripped(0x2200)})
	add(20, 20, 3, frames{stripped(0x2000), stripped(0)})
	return fakeview.New(samples, 0, 2*time.Second)
}

func TestFunctions(t *testing.T) {
	expectGolden(t, over(fake.With(shop())), "functions", `methods functions functions.json function function/0x2300
		function/0x1100/functions image/shop/function/0x1100/methods function/0x2300/callers under/0x2200/callers under/0x2000/callees
		function/0x2100/methods function/0x2301/methods function/0X002300/samples function/0000000000002300/samples function/add/methods`)
}

func TestOwnAndFrom(t *testing.T) {
	expectGolden(t, over(fake.With(shop())), "own", `process/10/own/methods process/10/own/stacks process/10/own/functions
		method/memcpy/own/functions own/method/memcpy/methods own/own/samples under/memcpy/own/callers under/main/own/callees
		from/shop::/stacks from/mem/own/stacks from/shpo::/methods from/shop*/methods own/vs/before/images`)
}

func TestANameThatWasCutSaysSo(t *testing.T) {
	expectGolden(t, over(fake.With(shop())), "cutnames", `process/10/thread/checkout-worker-9/threads process/20/thread/checkout-worker-1/threads
		process/checkout-server-v2/programs thread/checkout-worker/programs thread/checkout-runner-1/programs`)
}

type oldSessions struct{ fake.Sessions }

func (oldSessions) OpenWithin(string, *collector.Lease) (collector.Session, error) {
	return collector.OpenSessions("../../../testdata/sessions").Open("v1")
}

func TestASessionWithoutOffsetsSaysSo(t *testing.T) {
	expectGolden(t, New(oldSessions{}, fake.Past{}, &Daemon{Collector: fake.With(shop())}), "oldsession",
		`sessions/before/functions sessions/before/function/0x1200/functions sessions/before/own/stacks`)
}

type waitCollector struct{ *fake.Collector }

func (c waitCollector) ProfileFor(name string, need collector.Need) (collector.Profile, error) {
	profile, err := c.Collector.ProfileFor(name, need)
	profile.Event = "wait"
	return profile, err
}

func TestWaitsGoByTotalAndHaveLines(t *testing.T) {
	at := func(image, method, file string, line int32) fakeview.Frame {
		return fakeview.Frame{Image: image, Method: method, Tier: view.Native, File: file, Line: line}
	}
	kernel := func(method string) fakeview.Frame {
		return fakeview.Frame{Image: "[kernel]", Method: method, Tier: view.Kernel}
	}
	main, withLine, withoutLine := at("/srv/shop", "main", "shop.c", 30), at("/lib/libc.so", "nanosleep", "sleep.c", 48), at("/lib/libc.so", "read", "", 0)
	var samples []fakeview.Sample
	for i, stack := range [][]fakeview.Frame{
		{kernel("kthread")},
		{withoutLine},
		{at("/srv/stripped", "await", "", 0), withoutLine},
		{at("/srv/stripped", "doze", "", 0), withLine},
		{main, at("/srv/shop", "fetch", "shop.c", 12), withoutLine},
		{main, at("/srv/shop", "nap", "shop.c", 7), withLine},
	} {
		samples = append(samples, fakeview.Sample{Count: uint64(i + 1), Stack: append(stack, kernel("schedule"), kernel("[sleep]"))})
	}
	expectGolden(t, New(fake.Sessions{}, fake.Past{}, &Daemon{Collector: waitCollector{fake.With(fakeview.New(samples, 0, time.Second))}}), "waits", "methods lines")
}

func TestEveryFailedReadReplacesError(t *testing.T) {
	files := over(fake.With(fake.Machine()))
	for name, want := range map[string]string{
		"vs/time/1-2/methods": `no session "time"`, "vs/before/nothing": `no file or directory "nothing"`,
		"sessions/nosuch/methods": `no session "nosuch"`, "sessions/V1.2/methods": `no session "V1.2"`, "sessions/before/counters/x/methods": `no saved counter "x"`,
		"counters/Other/methods": `no counter "Other"`, "jit/7/status": `process "7"`, "aot/none/kinds": "none", "README": "README", "flame.png": "flame.png",
		"process/100/nothing": `no file or directory "nothing"`, "function/main/methods": "use method/NAME", strings.Repeat("own/", 33) + "samples": "at most",
	} {
		show(files, root, "last/5/methods")
		show(files, root, name)
		for _, probe := range []string{".git", "HEAD", "process/100/package.json", "counters/Cargo.toml", "vs/none/.git"} {
			show(files, root, probe)
		}
		if got := show(files, root, "error"); !strings.Contains(got, want) {
			t.Errorf("after %s, error is %q, want %q in it", name, got, want)
		}
	}
}
