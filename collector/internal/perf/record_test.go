package perf

import (
	"runtime"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

func TestAKernelSymbolsTimeFollowsItsNameWhateverItsSize(t *testing.T) {
	const at, oldBytes = 1000, 1 << 62
	for name, words := range map[string][]uint64{"a": {'a'}, "aaaaaaa": {0x61616161616161}, "aaaaaaaa": {0x6161616161616161, 0}} {
		words = append(append([]uint64{0xffff, 64}, words...), 7, at, 0)
		for range 3 {
			record := makeRecord(unix.PERF_RECORD_KSYMBOL, 0, words...)
			if symbol, _ := record.KernelSymbol(); symbol.Name != name || record.Time() != FromKernelClock(at) {
				t.Errorf("%d bytes give %q at %d, want %q at %d", len(record), symbol.Name, record.Time(), name, at)
			}
			words = append(words, oldBytes, oldBytes, oldBytes)
		}
	}
}

func TestEachOfSeveralTrackersGetsTheTimeOfNewKernelCode(t *testing.T) {
	need.Root(t)
	runtime.LockOSThread() // for good, as it is bound to a CPU
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		t.Fatal(err)
	}
	var rings []*Ring
	for range 3 {
		tracker, err := Track([]int{cpu}, 1<<16, Target{Threads: []int32{int32(unix.Gettid())}}, Features{Kernel: true})
		if err != nil {
			t.Fatal(err)
		}
		defer tracker.Close()
		tracker.Enable()
		rings = append(rings, tracker.Rings()...)
	}
	before := Now()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "timed", Type: ebpf.SocketFilter, License: "MIT", Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	after := Now()
	for i, ring := range rings {
		var at Time
		for record := ring.Poll(); record != nil; record = ring.Next() {
			if symbol, _ := record.KernelSymbol(); record.Type() == unix.PERF_RECORD_KSYMBOL && strings.HasSuffix(symbol.Name, "_timed") {
				at = record.Time()
			}
		}
		if at < before || at > after {
			t.Errorf("tracker %d has the program at %d, want from %d to %d", i, at, before, after)
		}
	}
}
