// Package machinecode is what the readers of each architecture's instructions share: the file that they read, and what
// they tell of a call.
package machinecode

import "strings"

// An Image is the code of one file, at the file's own addresses.
type Image interface {
	// Code returns the bytes from an address on: at least 16, unless the code ends sooner. It is empty outside code.
	Code(address uint64) []byte
	// Function returns the symbol that covers an address.
	Function(address uint64) (Function, bool)
}

// A Function is a symbol.
type Function struct {
	Name        string // for a stub, that of the function it leads to
	Start, Size uint64
	Stub        bool // a PLT entry
}

// Holds reports whether an address is in the function.
func (f Function) Holds(address uint64) bool { return address-f.Start < f.Size }

// NeverReturns knows the functions of the C and C++ runtimes that compilers put no code after.
func (f Function) NeverReturns() bool {
	switch f.Name {
	case "abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "thrd_exit", "err", "errx", "verr", "verrx",
		"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__assert_fail", "__assert_perror_fail",
		"__stack_chk_fail", "__chk_fail", "__fortify_fail", "__libc_start_main",
		"_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_bad_cast", "__cxa_bad_typeid", "__cxa_call_unexpected",
		"__cxa_throw_bad_array_new_length", "std::terminate", "std::rethrow_exception":
		return true
	}
	return strings.HasPrefix(f.Name, "std::__throw_")
}

// A Query asks about the frame at one address.
type Query struct {
	PC uint64
	// Interrupted means that the instruction at PC is the next to run. Otherwise PC is a return address.
	Interrupted bool
	// Thorough asks for all that can be found. Otherwise the search ends at a certain layout, and leaves out the depth.
	Thorough bool
}
