// Package singlestep holds the unwinder's oracle, which is all test code.
//
// It single-steps a program with ptrace and keeps a shadow stack of its calls and returns. At every instruction it
// gives the registers and the top of the stack to package resolve, as a sample would, and compares the answer with the
// shadow. A stack is false if it has a frame that the shadow lacks, skips one, or ends early without being marked.
// Programs for arm64 are cross-compiled, and stepped under qemu-user.
//
//	go test ./resolve/internal/singlestep -v -instructions 10000000 -seed 7
package singlestep
