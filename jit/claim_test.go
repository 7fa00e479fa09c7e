package jit_test

import (
	"encoding/binary"
	"math/bits"
	"os"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/resolve"
)

// toy is a made-up interpreter in the test's own binary. Its loop is evalLoop.
type toy struct {
	binary string
	// calls has, for each evalLoop on the stack, the functions that it is running. Both are innermost first.
	calls [][]*code.Name
}

func (t *toy) Detect(m code.Mapping) bool     { return m.Path == t.binary }
func (t *toy) MayClaim(m code.Mapping) bool   { return m.Path == t.binary }
func (t *toy) Attach(code.Target) code.Source { return t }

func (t *toy) Claim(c *code.Cursor) (code.Claim, bool) {
	if runtime.FuncForPC(uintptr(c.PC)).Entry() != uintptr(entry(evalLoop)) {
		return code.Claim{}, false
	}
	c.Carry++
	return code.Claim{Names: t.calls[c.Carry-1]}, true
}

func (*toy) Refresh(code.Mappings, bool) (bool, time.Duration) { return false, 0 }
func (*toy) Step(*code.Cursor) (code.Step, bool)               { return code.Step{}, false }
func (*toy) Names(uint64, code.Time, code.Time) []code.Span    { return nil }
func (*toy) Close()                                            {}
func (*toy) Status() code.Status                               { return code.Status{Source: "toy"} }
func (*toy) Code() []code.Region                               { return nil }
func (*toy) Loads() []code.Load                                { return nil }
func (*toy) Bytes() int                                        { return 0 }

func evalLoop()  { runtime.Gosched() }
func extension() { runtime.Gosched() }

func entry(f func()) uint64 { return uint64(reflect.ValueOf(f).Pointer()) }

// sampleOf makes up a sample, innermost function first. Each is at its entry, where a frame is only a return address.
func sampleOf(functions ...func()) *resolve.Sample {
	s := &resolve.Sample{Time: jit.Now(), IP: entry(functions[0]), Depth: 16, UserChain: []uint64{entry(functions[0])}}
	for _, caller := range functions[1:] {
		s.UserChain = append(s.UserChain, entry(caller)+1)
		s.Stack = binary.LittleEndian.AppendUint64(s.Stack, entry(caller)+1)
	}
	if s.Registers = make([]uint64, bits.OnesCount64(resolve.RegisterMask)); len(s.Registers) > 0 {
		const sp, ip = 7, 8 // in asm/perf_regs.h
		s.Registers[sp], s.Registers[ip] = 0x7000, s.IP
	}
	return s
}

func TestARuntimeReplacesNativeFrames(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	mappings, err := resolve.ReadMappings(jit.PID(os.Getpid()))
	if err != nil {
		t.Fatal(err)
	}
	name := func(method string) *code.Name {
		return &code.Name{Frames: []code.Frame{{Method: method}}, Tier: code.Interpreted}
	}
	jit.AddRuntime(t, &toy{self, [][]*code.Name{{name("key")}, {name("total"), name("checkout")}}})

	r := resolve.New(resolve.Config{})
	defer r.Close()
	sample := sampleOf(extension, evalLoop, extension, evalLoop)
	stackOf := func(p *resolve.Process) string {
		var frames []string
		p.Defer(sample, func(stack *resolve.Stack) {
			for _, site := range stack.Sites {
				place := site.Place()
				frames = append(frames, path.Base(place.Frames[0].Method)+":"+place.Tier.String())
			}
		})
		for ; r.Waiting(sample.Time); time.Sleep(time.Millisecond) {
			r.Deliver()
		}
		return strings.Join(frames, " ")
	}
	const native, loop = "jit_test.extension:native", "jit_test.evalLoop:native"
	const claimed = native + " key:interpreted " + native + " total:interpreted checkout:interpreted"

	p := r.NewProcess(jit.PID(os.Getpid()), 0)
	p.Adopt(mappings, 0)
	child := p.Fork(jit.PID(os.Getpid()), 0) // which has mapped nothing itself, so its runtime is found by the walk
	for _, process := range []*resolve.Process{p, child} {
		if got := stackOf(process); got != claimed {
			t.Errorf("got  %s\nwant %s", got, claimed)
		}
	}
	if p.Resolve(sample, new(resolve.Stack)) {
		t.Error("the runtime, which may block, was asked by Resolve")
	}
	r.SetJIT(false)
	if got, want := stackOf(p), strings.Join([]string{native, loop, native, loop}, " "); got != want {
		t.Errorf("with jit=off:\ngot  %s\nwant %s", got, want)
	}
	p.Exit()
	child.Exit()
	r.Deliver()
}
