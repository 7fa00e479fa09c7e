//go:build withc

package main

// #include <stdlib.h>
// static void leak(void) { void *volatile block = malloc(5000000); (void)block; }
import "C"

func init() { alsoLeak = leakInC }

//go:noinline
func leakInC() { C.leak() }
