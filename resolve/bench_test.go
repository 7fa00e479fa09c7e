package resolve_test

import (
	"encoding/binary"
	"math/bits"
	"os"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/proffs/proffs/resolve"
)

const warmDepth = 32

// warmSample returns this process, and a sample of it that has been resolved once. Each frame is at the entry of a
// function, where the frame is only a return address.
func warmSample(tb testing.TB) (*resolve.Process, *resolve.Sample) {
	tb.Helper()
	r := resolve.New(resolve.Config{})
	tb.Cleanup(r.Close)
	maps, err := resolve.ReadMappings(resolve.PID(os.Getpid()))
	if err != nil {
		tb.Fatal(err)
	}
	p := r.NewProcess(resolve.PID(os.Getpid()), 0)
	tb.Cleanup(func() { p.Exit(); r.Deliver() })
	p.Adopt(maps, 0)
	entry := func(f any) uint64 { return uint64(reflect.ValueOf(f).Pointer()) }
	entries := []uint64{entry(os.Getpid), entry(os.Open), entry(time.Now), entry(runtime.GC)}
	sample := &resolve.Sample{Time: 1 << 62, IP: entries[0], Depth: warmDepth, UserChain: []uint64{entries[0]}}
	for i := range warmDepth {
		sample.UserChain = append(sample.UserChain, entries[i%len(entries)]+1)
		sample.Stack = binary.LittleEndian.AppendUint64(sample.Stack, entries[i%len(entries)]+1)
	}
	if sample.Registers = make([]uint64, bits.OnesCount64(resolve.RegisterMask)); len(sample.Registers) > 0 {
		const sp, ip = 7, 8 // in asm/perf_regs.h
		sample.Registers[sp], sample.Registers[ip] = 0x7000, sample.IP
	}
	for p.Defer(sample, func(*resolve.Stack) {}); r.Waiting(sample.Time); time.Sleep(time.Millisecond) {
		r.Deliver()
	}
	return p, sample
}

func TestAWarmStackCostsNoAllocation(t *testing.T) {
	p, sample := warmSample(t)
	var stack resolve.Stack
	if allocations := testing.AllocsPerRun(100, func() { p.Resolve(sample, &stack) }); allocations != 0 || len(stack.Sites) != warmDepth {
		t.Errorf("%v allocations for %d frames", allocations, len(stack.Sites))
	}
}

func BenchmarkResolveWarmStack(b *testing.B) {
	p, sample := warmSample(b)
	var stack resolve.Stack
	b.ReportAllocs()
	for b.Loop() {
		if !p.Resolve(sample, &stack) || len(stack.Sites) != warmDepth {
			b.Fatalf("%d frames", len(stack.Sites))
		}
	}
}
