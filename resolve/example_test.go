package resolve_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve"
)

func checkout() { runtime.Gosched() }

// resolveSelf names an address of this program.
func resolveSelf(r *resolve.Resolver, address uint64) *resolve.Site {
	pid := resolve.PID(os.Getpid())
	mappings, err := resolve.ReadMappings(pid)
	if err != nil {
		panic(err)
	}
	p := r.NewProcess(pid, 0)
	defer p.Exit()
	p.Adopt(mappings, jit.Now())
	p.SetOwner(uint32(os.Getuid())) // who will see the names

	var stack resolve.Stack
	sample := &resolve.Sample{Time: jit.Now(), IP: address}
	if !p.Resolve(sample, &stack) { // the binary has yet to be read
		p.Defer(sample, func(done *resolve.Stack) { stack.Sites = slices.Clone(done.Sites) })
		for ; r.Waiting(sample.Time); time.Sleep(time.Millisecond) {
			r.Deliver()
		}
	}
	return stack.Sites[0]
}

func Example() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	site := resolveSelf(r, uint64(reflect.ValueOf(checkout).Pointer()))

	// A reader that wants lines first waits for what debug files can add.
	for _, pending := range r.Improve(resolve.Lines) {
		<-pending.Done
	}
	r.Deliver()
	place := site.Place()
	fmt.Println(place.Tier, filepath.Base(place.Frames[0].Method), filepath.Base(place.Frames[0].File))
	// Output: native resolve_test.checkout example_test.go
}

func ExampleProcess_Map() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	r.SetJIT(false)
	parent := r.NewProcess(100, 0)
	child := parent.Fork(101, 1)
	parent.Map(resolve.Mapping{Start: 0x1000, End: 0x2000, Path: "//anon"}, 2)

	var stack resolve.Stack
	for _, p := range []*resolve.Process{parent, child} {
		p.Resolve(&resolve.Sample{Time: 3, IP: 0x1800}, &stack)
		place := stack.Sites[0].Place()
		fmt.Printf("%v %s: %s\n", p.HasRuntime(), place.Image, place.Hint)
	}
	// Output:
	// true [anon]: JIT code is not named while jit=off; write 'set jit=on' to ctl
	// false [unknown]: the address was in no mapping that proffs knew of
}

func ExampleResolver_Expire() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	p := r.NewProcess(100, 0)
	p.Map(resolve.Mapping{Start: 0x1000, End: 0x2000, Path: "//anon"}, 0)
	p.Defer(&resolve.Sample{Time: 1, IP: 0x1800}, func(stack *resolve.Stack) { fmt.Println(stack.Sites[0].Place().Hint) })

	r.ExpireStalled(1, time.Hour)
	fmt.Println(r.Waiting(1), r.Busy())
	r.Expire(1)
	fmt.Println(r.Waiting(1), r.Busy())
	// Output:
	// true true
	// the runtime could not be read in time to name its code
	// false false
}

func ExampleResolver_AddKernelCode() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	r.ReadKernelNames()
	const address = 0xffffffffff000000
	r.AddKernelCode(address, 64, "bpf_prog_filter")
	defer r.RemoveKernelCode(address)

	var stack resolve.Stack
	r.NewProcess(100, 0).Resolve(&resolve.Sample{InKernel: true, IP: address + 8}, &stack)
	place := stack.Sites[0].Place()
	fmt.Println(place.Image, place.Frames[0].Method, stack.Sites[0].Key() == r.KernelSite("bpf_prog_filter").Key())
	// Output: [kernel] bpf_prog_filter true
}

func ExampleResolver_Tidy() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	resolveSelf(r, uint64(reflect.ValueOf(checkout).Pointer()))
	const budget = 64 << 20
	held := r.Tidy(budget, budget)
	fmt.Println(held > 0, held <= budget)
	// Output: true true
}

func ExampleTierOf() {
	fmt.Println(resolve.TierOf(jit.Optimized), resolve.TierOf(jit.Untiered))
	// Output: optimized jit
}

// ownRights opens files as this process, and none through /proc.
type ownRights struct{}

func (ownRights) Open(path string) (*os.File, error) { return os.Open(path) }

func (ownRights) OpenThrough(int32, string, string) (*os.File, error) { return nil, os.ErrPermission }

func ExampleLister() {
	r := resolve.New(resolve.Config{})
	defer r.Close()
	place := resolveSelf(r, uint64(reflect.ValueOf(checkout).Pointer())).Place()

	l := resolve.Lister{Opener: ownRights{}}.Open(resolve.Build{Image: place.Image, ID: place.BuildID, Digest: place.Digest})
	defer l.Close()
	asm, err := l.Disassemble(context.Background(), []uint64{place.Address}, nil)
	if err != nil {
		panic(err)
	}
	function := asm.Functions[0]
	fmt.Println(filepath.Base(function.Name), function.Instructions[0].Address == place.Address)

	file, _ := filepath.Abs(filepath.Base(place.Frames[0].File)) // -trimpath leaves only a relative path
	source, err := l.Source(context.Background(), file, []uint64{place.Address})
	if err != nil {
		panic(err)
	}
	fmt.Println(strings.Split(source.Text, "\n")[place.Frames[0].Line-1])
	// Output:
	// resolve_test.checkout true
	// func checkout() { runtime.Gosched() }
}
