package bpf

import "runtime"

// architecture is what differs between x86-64 and arm64. The objects are the same for both.
type architecture struct {
	isARM64       uint64   // for the program's settings
	spIndex       int      // where perf puts the stack pointer among a sample's registers
	threadPointer []string // its member of task_struct
	// oldestKernel is the first that lets a program have both functions and tail calls.
	oldestKernel string
	// kernelStackBytes finds a task's registers before Linux 5.15, at the top of its kernel stack.
	kernelStackBytes uint32
}

var host = map[string]architecture{
	"amd64": {spIndex: 7, threadPointer: []string{"thread", "fsbase"}, oldestKernel: "5.10", kernelStackBytes: 16 << 10},
	"arm64": {isARM64: 1, spIndex: 31, threadPointer: []string{"thread", "uw", "tp_value"}, oldestKernel: "6.0"},
}[runtime.GOARCH]
