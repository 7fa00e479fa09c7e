package main

// What is read from alloc and heap, and those two in Go. allocators_test.go has the probes on other allocators.

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/docker/go-units"
	pprof "github.com/google/pprof/profile"

	"github.com/proffs/proffs/testdata/need"
)

func wantPprofBytes(m *Mount, view, kind string) {
	m.t.Helper()
	exported, err := pprof.ParseData([]byte(m.Read(view + "/pprof")))
	Must(m.t, err)
	var sum int64
	for _, sample := range exported.Sample {
		sum += sample.Value[1]
	}
	if got, want := exported.SampleType[1], m.Int(view+"/value"); got.Type != kind || got.Unit != "bytes" || sum != want {
		m.t.Errorf("%s/pprof has %d of %+v, want %d of %s", view, sum, got, want, kind)
	}
}

func TestAllocAndHeapOfGo(t *testing.T) {
	t.Parallel()
	const source = "allocators/gomemory"
	for name, build := range map[string]func(*testing.T) string{
		"stripped": func(t *testing.T) string { return BuildWorkload(t, "go", source, "-ldflags=-s -w") },
		"1.21":     func(t *testing.T) string { return buildWithOldestGo(t, source+"/main.go") },
		"cgo": func(t *testing.T) string {
			return BuildWorkload(t, "go", source, "-tags=withc", "-buildmode=pie", "-ldflags=-s -w -linkmode=external")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, libraries := build(t), privateLibraries(t)
			child := startOn(t, libraries, program, "split")
			m := mountMemory(t, child.PID, "period=128K", "alloc")
			allocated := child.work()
			methods := m.Rows("counters/alloc/methods")
			wantByteSplit(t, methods, "main.")
			wantNear(t, methods, "main.rare", Share(methods, "main.rare"), 0, 0.5)
			wantBytes(t, "alloc", m.Int("counters/alloc/value"), allocated, 6)
			wantPprofBytes(m, "counters/alloc/under/main.ten", "alloc_space")
			child.finish()

			child = startOn(t, libraries, program, "leak")
			m = mountMemory(t, child.PID, "period=16K", "heap")
			leaked, held := child.work(), ownBytes(m, "heap")
			wantBytes(t, "main.leak", held["main.leak"], leaked, 12)
			inC := m.Int("counters/heap/under/main.leakInC/value")
			if others := m.Int("counters/heap/value") - held["main.leak"] - inC; others > leaked/50 || (inC == 5e6) != (name == "cgo") {
				t.Errorf("\n%s", m.Read("counters/heap/stacks"))
			}
			child.finish()
		})
	}
}

// One leak of 10 MB a second is read in every way. It is over before the reads, so that what is held stands still.
func TestALeakIsTheSameWhereverItIsRead(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "leak", "2")
	m := mountMemory(t, child.PID, "period=16K", "heap")
	m.Ctl("save before")
	child.work()
	over := time.Now().Unix() + 1
	Eventually(t, "two seconds have passed", func() bool { return time.Now().Unix() > over+2 })
	held := m.Int("counters/heap/under/leaks/value")
	if young := m.Int(fmt.Sprintf("counters/heap/time/%d../value", over)); held < 15e6 || young > 0 {
		t.Fatalf("%d bytes are held, and %d were born after the leak", held, young)
	}
	if grown := m.Rows("counters/heap/against/session/before/methods").Top(); grown.Method != "leaks" || grown.Value != held {
		t.Errorf("the most growth is in %+v", grown)
	}
	wantPprofBytes(m, "counters/heap/under/leaks", "inuse_space")

	m.Ctl("stop heap")
	child.finish()
	still := fmt.Sprintf("past/counters/heap/under/leaks/time/%d..%d", over, over+2)
	m.Ctl("save after")
	m.Ctl("save still view=%s", still)
	for _, view := range []string{"counters/heap/under/leaks", "sessions/after/counters/heap/under/leaks", still, "sessions/still"} {
		wantBytes(t, view, m.Int(view+"/value"), held, 0.01)
	}
	for _, table := range []string{"activity", "step/2s/activity", "timeline"} {
		for _, step := range m.Rows(still + "/" + table).Rows {
			wantBytes(t, table, step.Value, held, 0.01)
		}
	}
	if mean := m.Int("past/counters/heap/under/leaks/value"); mean >= held || mean == 0 {
		t.Errorf("the mean is %d, of a heap that grew to %d", mean, held)
	}
}

func exportAveragesAHeap(t *testing.T, r *receiver) {
	r.start()
	child := startMallocs(t, "family")
	m := MountWith(t, Setup{PIDs: []int{child.PID}, Options: "paused = true", Config: r.table("1s")})
	m.Ctl("new heap heap period=1 for=1h pid=%d", child.PID)
	child.work()
	const held = 3_000_100
	var intervals []int64
	Eventually(t, "three intervals have arrived", func() bool {
		byStart := map[int64]int64{}
		for _, a := range r.arrivals("heap", "inuse_space") {
			if a.Frames[0].Method == "by_malloc" && a.Unit == "bytes" {
				byStart[a.Start] += a.Value
			}
		}
		intervals = nil
		for _, start := range slices.Sorted(maps.Keys(byStart)) {
			intervals = append(intervals, byStart[start])
		}
		return len(intervals) >= 3
	})
	for _, bytes := range intervals[1:] { // the first may have begun before the blocks did
		wantBytes(t, "an interval", bytes, held, 0.01)
	}
}

// Each program fills its runtime's own heap with about 100 MB of small objects.
func TestARuntimesOwnHeapIsNoted(t *testing.T) {
	t.Parallel()
	note := regexp.MustCompile(`heap cannot see the objects in the heap that (\w+).* that heap has grown by about ([\w.]+),`)
	for runtime, argv := range map[string][]string{
		"python": {"/usr/bin/python3.11", "-uc", `print("ready"); input(); kept = [bytes(367) for _ in range(250000)]; print("done"); input()`},
		"node": {"node", "--max-semi-space-size=1", "-e", `const fs = require("fs"), kept = [], line = () => fs.readSync(0, Buffer.alloc(1))
			fs.writeSync(1, "ready\n"); line(); for (let i = 0; i < 12500; i++) kept.push(new Array(1000).fill(i)); fs.writeSync(1, "done\n"); line(); kept.pop()`},
	} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			child := startOn(t, privateLibraries(t), append([]string{need.Program(t, argv[0])}, argv[1:]...)...)
			m := mountMemory(t, child.PID, "", "heap")
			grown := func() int64 {
				found := note.FindStringSubmatch(m.Read("counters/heap/methods"))
				if found == nil || found[1] != runtime {
					return -1
				}
				bytes, err := units.RAMInBytes(found[2])
				Must(t, err)
				return bytes
			}
			child.work()
			Eventually(t, "the growth is noted", func() bool { return grown() > 90e6 })
			wantBytes(t, "the runtime's heap", grown(), 100e6, 15)
		})
	}
}
