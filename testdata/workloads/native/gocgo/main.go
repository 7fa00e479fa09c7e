// Command gocgo spends half its time in Go and half in C.
package main

/*
#include "../spin.h"
OWN_FRAME void in_c(void) { SPIN(400); }
*/
import "C"

import "runtime"

// Sink is exported so that the loop that adds to it counts as used.
var Sink int

//go:noinline
func inGo() {
	for end := C.cpu_us() + 400_000; C.cpu_us() < end; {
		for i := range 400_000 {
			Sink += i
		}
	}
}

func main() {
	runtime.LockOSThread()
	inGo()
	C.in_c()
}
