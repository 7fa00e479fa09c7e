package jit_test

import (
	"fmt"
	"os"

	"github.com/proffs/proffs/jit"
)

func ExampleDetect() {
	for _, path := range []string{"/usr/lib/jvm/lib/server/libjvm.so", "/usr/lib/libc.so.6"} {
		fmt.Println(jit.Detect(jit.Mapping{Path: path}), jit.MayClaim(jit.Mapping{Path: path}))
	}
	// Output:
	// true false
	// false false
}

// This process stands in for a runtime that announces its code in a perf map.
func ExampleWatch() {
	perfMap := fmt.Sprintf("/tmp/perf-%d.map", os.Getpid())
	if err := os.WriteFile(perfMap, []byte("1000 40 checkout\n"), 0o600); err != nil {
		panic(err)
	}
	defer os.Remove(perfMap)

	p := jit.Watch(jit.Target{PID: jit.PID(os.Getpid())})
	defer p.Close()
	sampled := jit.Now()
	p.Refresh([]jit.Mapping{{Start: 0x1000, End: 0x2000}}, false)

	step := p.Step(&jit.Cursor{Time: sampled, PC: 0x1010, SP: 0x7000, FP: 0x7000, StackBase: 0x7000, Stack: make([]byte, 16)})
	fmt.Println(step.Name.Frames[0].Method, step.Unwind == jit.ByFramePointer)
	fmt.Println(p.Names(0x1800, sampled, sampled)[0].Name.Frames[0].Method)
	_, claimed := p.Claim(&jit.Cursor{Time: sampled, PC: 0x400000}) // a perf map leaves the frames in files native
	fmt.Println(p.Report().Source, claimed)
	for _, region := range p.Code() {
		fmt.Printf("%#x %d %s\n", region.Address, region.Size, region.Method)
	}
	for _, load := range p.Loads() {
		fmt.Println(load.Action, load.Method)
	}
	// Output:
	// checkout true
	// [unknown]
	// perfmap false
	// 0x1000 64 checkout
	// load checkout
}

func ExampleCursor_Word() {
	c := jit.Cursor{StackBase: 0x7000, Stack: []byte{42, 0, 0, 0, 0, 0, 0, 0}}
	fmt.Println(c.Word(0x7000))
	fmt.Println(c.Word(0x7008))
	// Output:
	// 42 true
	// 0 false
}
