package code

import _ "unsafe" // for linkname

// Now is the time on the clock of samples.
func Now() Time { return Time(nanotime()) }

// nanotime reads CLOCK_MONOTONIC through the vDSO, as nothing that Go exports does without an offset. Each read of a
// runtime's memory is timed, and a system call for that would add a tenth to its cost.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64
