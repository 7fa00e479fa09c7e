package x86frame

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// returning says whether a call comes back.
type returning uint8

const (
	never returning = iota
	maybe           // it leaves the image, or goes through a pointer
	surely
)

type callEffect struct {
	returning returning
	pops      uint16 // bytes of arguments
	leaf      bool   // no call was seen in it, so compilers need not align the stack for it
}

// neverReturns knows the functions of the C and C++ runtimes that compilers put no code after.
func neverReturns(name string) bool {
	switch name {
	case "abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "thrd_exit", "err", "errx", "verr", "verrx",
		"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__assert_fail", "__assert_perror_fail",
		"__stack_chk_fail", "__chk_fail", "__fortify_fail", "__libc_start_main",
		"_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_bad_cast", "__cxa_bad_typeid", "__cxa_call_unexpected",
		"__cxa_throw_bad_array_new_length", "std::terminate", "std::rethrow_exception":
		return true
	}
	return strings.HasPrefix(name, "std::__throw_")
}

// effectAt says whether a call comes back to the address next. depth counts the calls that the question is inside of.
func (a *Analyzer) effectAt(call instruction, next uint64, depth int) callEffect {
	if f, ok := a.image.Function(next - 1); ok && !f.holds(next) {
		return callEffect{returning: never}
	}
	return a.effectOf(call, depth)
}

func (a *Analyzer) effectOf(call instruction, depth int) callEffect {
	target, direct := call.target()
	if !direct {
		return callEffect{returning: maybe}
	}
	effect, known := a.returns[target]
	if !known {
		const maxDepth = 8
		if depth == maxDepth {
			return callEffect{returning: maybe}
		}
		a.returns[target] = callEffect{returning: maybe} // for a recursive call
		effect = a.findReturn(target, depth+1)
		a.returns[target] = effect
	}
	return effect
}

// findReturn looks for a way from a function's entry to a return, through as few calls as it can.
func (a *Analyzer) findReturn(entry uint64, depth int) callEffect {
	if f, ok := a.image.Function(entry); ok && f.Start == entry && neverReturns(f.Name) {
		return callEffect{returning: never}
	}
	seen := map[uint64]bool{}
	var calls, assumed []uint64
	found, level, leaf := never, surely, true
	for ready := []uint64{entry}; ; {
		for len(ready) > 0 {
			pc := ready[len(ready)-1]
			if ready = ready[:len(ready)-1]; seen[pc] {
				continue
			}
			if seen[pc] = true; !a.spend() {
				return callEffect{returning: maybe}
			}
			in := a.instruction(pc)
			switch _, direct := in.target(); {
			case in.op == opReturn:
				return callEffect{level, uint16(in.src.number), leaf}
			case in.op == opCall:
				calls, leaf = append(calls, pc), false
			case in.op == opJump && !direct:
				if f, ok := a.image.Function(pc); !ok || !f.Stub || !neverReturns(f.Name) {
					found = maybe
				}
			default:
				ready = successors(ready, pc, in)
			}
		}
		switch {
		case len(calls) > 0:
			call := a.instruction(calls[0])
			next := calls[0] + uint64(call.size)
			switch calls = calls[1:]; a.effectAt(call, next, depth).returning {
			case surely:
				ready = append(ready, next)
			case maybe:
				assumed = append(assumed, next)
			}
		case len(assumed) > 0:
			ready, assumed, level = assumed, nil, maybe
		default:
			return callEffect{returning: found}
		}
	}
}

// successors appends where an instruction is seen to lead, taking a call to return.
func successors(to []uint64, pc uint64, in instruction) []uint64 {
	if target, direct := in.target(); direct && (in.op == opJump || in.op.branches()) {
		to = append(to, target)
	}
	if !in.op.endsBlock() {
		to = append(to, pc+uint64(in.size))
	}
	return to
}

// skipPadding returns the first address from pc on that holds no nop.
func (a *Analyzer) skipPadding(pc uint64) uint64 {
	const maxPadding = 64
	for limit := pc + maxPadding; pc < limit && a.instruction(pc).op == opNop; {
		pc += uint64(a.instruction(pc).size)
	}
	return pc
}

// padded reports whether nops lead from pc to where a function could start.
func (a *Analyzer) padded(pc uint64) bool {
	end := a.skipPadding(pc)
	return end != pc && end%16 == 0
}

// callBefore finds a call instruction that ends at an address.
func (a *Analyzer) callBefore(address uint64) (instruction, bool) {
	const direct, indirect = 0xe8, 0xff
	for _, size := range [...]uint64{5, 2, 3, 6, 4, 7} { // without prefixes
		code := a.image.Code(address - size)
		if len(code) == 0 || code[0] != direct && code[0] != indirect {
			continue
		}
		in := a.instruction(address - size)
		if target, isDirect := in.target(); in.op == opCall && uint64(in.size) == size && (!isDirect || len(a.image.Code(target)) > 0) {
			return in, true
		}
	}
	return instruction{}, false
}

// A Callee is the code that a call can lead to with no further call: its function, and those that it jumps to.
// It is immutable.
type Callee struct {
	spans   []span   // by address
	imports []string // the functions of the PLT stubs that it comes to
	open    bool
}

// Open reports whether the callee may go on to code that cannot be seen: through a pointer or a PLT stub.
func (c *Callee) Open() bool { return c.open }

type span struct{ start, end uint64 }

// Reaches reports whether the instruction at an address of the same image is the callee's.
func (c *Callee) Reaches(address uint64) bool {
	i := sort.Search(len(c.spans), func(i int) bool { return c.spans[i].end > address })
	return i < len(c.spans) && c.spans[i].start <= address
}

// Imports reports whether the callee comes to the PLT stub of a function.
func (c *Callee) Imports(name string) bool { return slices.Contains(c.imports, name) }

// CallBefore returns the callee of the call that a return address follows, or nil if it follows none.
func (a *Analyzer) CallBefore(returnAddress uint64) *Callee {
	a.begin()
	call, ok := a.callBefore(returnAddress)
	if !ok {
		return nil
	}
	target, direct := call.target()
	if !direct {
		return &Callee{open: true}
	}
	c := a.callees[target]
	if c == nil {
		const fixedBytes, itemBytes = 96, 16
		c = a.trace(target)
		a.callees[target] = c
		a.calleeBytes += fixedBytes + itemBytes*(len(c.spans)+len(c.imports))
	}
	return c
}

func (a *Analyzer) trace(entry uint64) *Callee {
	const maxInstructions = 16 << 10
	c, seen := &Callee{}, map[uint64]bool{}
	var spans []span
	for ready := []uint64{entry}; len(ready) > 0; {
		pc := ready[len(ready)-1]
		if ready = ready[:len(ready)-1]; seen[pc] {
			continue
		}
		if seen[pc] = true; !a.spend() || len(seen) > maxInstructions {
			c.open = true
			break
		}
		in := a.instruction(pc)
		next := pc + uint64(in.size)
		spans = append(spans, span{pc, next})
		switch _, direct := in.target(); {
		case in.op == opCall && a.effectAt(in, next, 0).returning == never:
		case in.op == opJump && !direct:
			c.open = true
			if f, ok := a.image.Function(pc); ok { // the cases of a switch, or the rest of a stub
				if spans = append(spans, span{f.Start, f.Start + f.Size}); f.Stub {
					c.imports = append(c.imports, f.Name)
				}
			}
		default:
			ready = successors(ready, pc, in)
		}
	}
	if f, ok := a.image.Function(entry); ok { // with the landing pads of its exceptions
		spans = append(spans, span{f.Start, f.Start + f.Size})
	}
	slices.SortFunc(spans, func(x, y span) int { return cmp.Compare(x.start, y.start) })
	for _, s := range spans {
		if last := len(c.spans) - 1; last >= 0 && s.start <= c.spans[last].end {
			c.spans[last].end = max(c.spans[last].end, s.end)
		} else {
			c.spans = append(c.spans, s)
		}
	}
	return c
}
