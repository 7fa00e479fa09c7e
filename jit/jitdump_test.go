package jit

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/testdata/need"
)

func TestDumpNamesByTimeInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {1, 3, 0, 2}, {2, 0, 3, 1}} {
		for _, oneByOne := range []bool{false, true} {
			r, t0 := newRig(t), Now()
			records := []string{
				load(t0+10, 0x1000, 0x100, "A"), load(t0+20, 0x1080, 0x80, "B"),
				move(t0+30, 0x1080, 0x3000, 0x80), load(t0+40, 0x1000, 0x100, "C"),
			}
			r.startDump(dumpHeader(r.pid, 0))
			r.refresh()
			for _, i := range order {
				if r.append(r.dumpPath, records[i]); oneByOne {
					r.refresh()
				}
			}
			r.exit()
			var got []string
			for _, span := range r.Names(0x1090, t0, t0+100) {
				got = append(got, fmt.Sprint(span.From-t0, " ", span.Name.Frames[0].Method, " ", span.Provisional))
			}
			if diff := cmp.Diff([]string{"0 [unknown] false", "10 A false", "20 B false", "30 [unknown] false", "40 C false"}, got); diff != "" {
				t.Errorf("order %v, one by one %v: %s", order, oneByOne, diff)
			}
			r.want(0x3000, t0+29, "[unknown]")
			r.want(0x3000, t0+30, "B")
			if loads := r.Loads(); len(loads) != 4 || loads[2] != (Load{Time: t0 + 30, Action: "move", Region: Region{Address: 0x3000, Size: 0x80, Method: "B"}}) {
				t.Errorf("loads %+v", loads)
			}
		}
	}
}

func TestDumpArrivesByteByByte(t *testing.T) {
	r, t0 := newRig(t), Now()
	text := dumpHeader(r.pid, 0) + load(t0, 0x1000, 8, "A") + record(77, t0, "a future kind") + load(t0+10, 0x1000, 8, "B")
	r.startDump("")
	for i := range len(text) - 1 {
		r.append(r.dumpPath, text[i:i+1])
		r.refresh()
	}
	r.want(0x1000, t0+20, "A")
	if !r.step(0x1000, t0+20).Provisional || r.refresh() {
		t.Error("want a provisional name, and nothing late yet")
	}
	r.append(r.dumpPath, text[len(text)-1:]+record(3, t0+30))
	if !r.refresh() || r.step(0x1000, t0+20).Provisional {
		t.Error("want late records, and a final name after the close record")
	}
	r.want(0x1000, t0+9, "A")
	r.want(0x1000, t0+20, "B")
	if problems := r.Report().Problems; problems != nil {
		t.Error(problems)
	}
}

func TestDumpIsReadAfterUnlinkAndExitAndThenLetGo(t *testing.T) {
	r, t0 := newRig(t), Now()
	r.startDump("")
	r.append(r.mapPath, "2000 10 mapped\n")
	r.refresh()
	f, err := os.OpenFile(r.dumpPath, os.O_WRONLY, 0)
	r.must(err)
	r.must(os.Remove(r.dumpPath))
	_, err = f.WriteString(dumpHeader(r.pid, 0) + load(t0, 0x1000, 8, "JS:*A /t.js:1:1") + load(t0, 0x1008, 8, "cut")[:30])
	r.must(err)
	r.must(f.Close())
	if !r.exit() {
		t.Error("the records are not reported as late")
	}
	r.want(0x1000, t0, "A")
	r.Close()
	r.wantProblem("jitdump", "ends within a record")
	if diff := cmp.Diff([]Region{{Address: 0x1000, Size: 8, Tier: Optimized, Method: "A"}}, r.Code()); diff != "" || len(r.Loads()) != 1 {
		t.Error(diff, r.Loads())
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	r.must(err)
	for _, fd := range descriptors {
		if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); target == "/tmp" || target == r.mapPath || strings.HasPrefix(target, r.dumpPath) {
			t.Errorf("%s is still open", target)
		}
	}
}

func TestDumpBeatsMap(t *testing.T) {
	r, t0 := newRig(t), Now()
	r.append(r.mapPath, "1000 10 mapped\n")
	r.startDump(dumpHeader(r.pid, 0))
	r.refresh()
	r.want(0x1000, t0+10, "mapped")
	if !r.step(0x1000, t0+10).Provisional {
		t.Error("the map's name is final while the dump may overrule it")
	}
	r.append(r.dumpPath, load(t0+5, 0x1000, 8, "dumped"))
	r.refresh()
	r.want(0x1000, t0, "mapped")
	r.want(0x1000, t0+10, "dumped")
	r.want(0x1008, t0+10, "mapped")
}

func TestDumpWithAnotherClock(t *testing.T) {
	for problem, clock := range map[string]struct {
		flags uint64
		time  Time
	}{"the CPU's own clock": {1, Now()}, "not by CLOCK_MONOTONIC": {0, Time(time.Now().UnixNano())}} {
		r := newRig(t)
		r.startDump(dumpHeader(r.pid, clock.flags) + load(clock.time, 0x1000, 8, "A") + load(clock.time, 0x2000, 8, "once"))
		r.refresh()
		between := Now()
		r.refresh()
		r.append(r.dumpPath, load(clock.time+1, 0x1000, 8, "B"))
		r.refresh()
		r.want(0x1000, between, "[ambiguous]")
		r.want(0x1000, Now(), "B")
		r.want(0x2000, between, "once")
		r.wantProblem("jitdump", problem)
	}
}

func TestDumpLinesAndUnwinding(t *testing.T) {
	r, t0 := newRig(t), Now()
	entry := func(addr uint64, line uint32, file string) string { return pack(addr, line, uint32(0), file+"\x00") }
	const noise = "\x01\x00\x00\x99\x00" // as long as "/t.js"
	r.startDump(dumpHeader(r.pid, 0) +
		record(2, t0, uint64(0x1000), uint64(3), entry(0x1004, 7, "a.toy"), entry(0x1008, 8, "\xff"), entry(0x100c, 2, "b.toy")) +
		record(4, t0, uint64(8), uint64(3), uint64(8), "framehdr") +
		load(t0, 0x1000, 0x11, "A") + load(t0, 0x2000, 8, "bare") + move(t0+1, 0x1000, 0x3000, 0x11) +
		record(2, t0, uint64(0x4000), uint64(2), entry(0x4040, 3, noise), entry(0x4044, 4, noise)) +
		load(t0, 0x4000, 8, "JS:*f /t.js:2:1") +
		record(2, t0, uint64(0x4100), uint64(3), entry(0x4140, 3, noise), entry(0x4142, 4, "\xff"), entry(0x4144, 5, "\xff")) +
		load(t0, 0x4100, 8, "LazyCompile:*g /t.js:2") +
		record(2, t0, uint64(0x5000), uint64(1<<60)) + record(4, t0, uint64(1<<60), uint64(0), uint64(0)) +
		load(t0, 0x5000, 8, "bad detail"))
	r.refresh()
	for addr, want := range map[uint64]Frame{
		0x3000: {Method: "A"}, 0x3004: {Method: "A", File: "a.toy", Line: 7}, 0x300b: {Method: "A", File: "a.toy", Line: 8},
		0x3010: {Method: "A", File: "b.toy", Line: 2}, 0x4005: {Method: "f", File: "/t.js", Line: 4}, 0x5000: {Method: "bad detail"},
		0x4105: {Method: "g", File: "/t.js", Line: 5},
	} {
		if got := r.step(addr, t0+1).Name.Frames[0]; got != want {
			t.Errorf("at %#x: %+v, want %+v", addr, got, want)
		}
	}
	step := r.step(0x3000, t0+1)
	if diff := cmp.Diff(&UnwindTable{EHFrame: []byte("frame"), Address: 0x3018}, step.Table); diff != "" || step.Unwind != ByTable {
		t.Error(step.Unwind, diff)
	}
	if r.step(0x2000, t0).Unwind == ByTable || r.step(0x5000, t0).Unwind == ByTable {
		t.Error("code with no table of its own is unwound by one")
	}
}

func TestDamagedDumpKeepsEarlierNames(t *testing.T) {
	for problem, spoil := range map[string]func(*rig){
		"corrupt record": func(r *rig) { r.append(r.dumpPath, strings.Repeat("\x00", 64)) },
		"cut short":      func(r *rig) { r.must(os.Truncate(r.dumpPath, 10)) },
	} {
		r, t0 := newRig(t), Now()
		r.startDump(dumpHeader(r.pid, 0) + load(t0, 0x1000, 8, "A") + load(t0+10, 0x1000, 8, "B"))
		r.refresh()
		spoil(r)
		r.refresh()
		r.want(0x1000, t0+5, "A")
		r.want(0x1000, t0+20, "[unknown]")
		r.wantProblem("jitdump", problem)
	}
}

func TestBadDumps(t *testing.T) {
	for problem, spoil := range map[string]func(*rig){
		"stale":               func(r *rig) { r.must(os.Chtimes(r.dumpPath, time.Time{}, time.Now().Add(-time.Minute))) },
		"owner is user 65534": func(r *rig) { need.Root(r.T); r.must(os.Chown(r.dumpPath, 65534, 65534)) },
		"not a regular file":  func(r *rig) { r.must(os.Remove(r.dumpPath)); r.must(syscall.Mkfifo(r.dumpPath, 0o644)) },
		"too large":           func(r *rig) { r.must(os.Truncate(r.dumpPath, 1<<36)) },
		"jitdump header":      func(r *rig) { r.must(os.WriteFile(r.dumpPath, make([]byte, 100), 0o644)) },
		"process 1 wrote it":  func(r *rig) { r.must(os.WriteFile(r.dumpPath, []byte(dumpHeader(1, 0)), 0o644)) },
		"another process's":   func(r *rig) { r.maps[1].Path = "/tmp/jit-1.dump" },
	} {
		t.Run(problem, func(t *testing.T) {
			r := newRig(t)
			r.startDump(dumpHeader(r.pid, 0) + load(Now(), 0x1000, 8, "A"))
			spoil(r)
			r.refresh()
			r.wantProblem("none", problem)
			r.want(0x1000, Now(), "[unknown]")
		})
	}
}

func TestDumpLinesAsLLVMWritesThem(t *testing.T) {
	lines := func(t0 Time, start, first, second uint64) string {
		return record(2, t0, start, uint64(2), pack(start+first, uint32(1), uint32(0), "a.c\x00"), pack(start+second, uint32(2), uint32(0), "a.c\x00"))
	}
	for writer, c := range map[string]struct {
		first uint64
		want  map[uint64]int
	}{
		"LLVM adds 64":       {64, map[uint64]int{0x1000: 1, 0x1008: 2, 0x2000: 1, 0x2010: 2}},
		"another writer not": {0, map[uint64]int{0x1000: 1, 0x1008: 2, 0x2010: 0, 0x2040: 1, 0x2050: 2}},
	} {
		r, t0 := newRig(t), Now()
		r.startDump(dumpHeader(r.pid, 0) + lines(t0, 0x1000, c.first, c.first+8) + load(t0, 0x1000, 0x10, "short") +
			lines(t0, 0x2000, 0x40, 0x50) + load(t0, 0x2000, 0x100, "long"))
		r.refresh()
		for addr, want := range c.want {
			if got := r.step(addr, t0).Name.Frames[0].Line; int(got) != want {
				t.Errorf("%s: line %d at %#x, want %d", writer, got, addr, want)
			}
		}
	}
}
