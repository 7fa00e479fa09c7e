package jit_test

import (
	"fmt"

	"github.com/proffs/proffs/jit"
)

func ExampleFrameAt() {
	function := []byte{0x55, 0x48, 0x89, 0xe5, 0x90} // push rbp; mov rbp, rsp; nop
	fmt.Println(jit.FrameAt(function, 0))
	fmt.Println(jit.FrameAt(function, 1))
	// Output:
	// 0 false true
	// 8 true true
}
