package singlestep

// A caller is one entry of a shadow stack.
type caller struct {
	outer *caller
	site  uint64 // the key of the site of the call, or of the instruction that a signal interrupted
	slot  uint64 // it is in force while the stack pointer is at or below this
	stack uint64 // which stack the slot is in
	// popped is as right as outer: a signal has interrupted a function that holds its return address in a register.
	popped *caller
}

// A shadow is the calls that one thread has not returned from. A thread has several stacks if it runs fibers, or
// signal handlers on a stack of their own. A stack is known by the end of its mapping.
type shadow map[uint64]*caller

// live returns the innermost caller whose slot is still on the stack.
func (s shadow) live(stack, sp uint64) *caller {
	c := s[stack]
	for c != nil && c.stack == stack && c.slot < sp {
		c = c.outer
	}
	return c
}

func (s shadow) call(stack, slot, site uint64) {
	s[stack] = &caller{outer: s.live(stack, slot+1), site: site, slot: slot, stack: stack}
}

// transfer follows a return, a longjmp, the landing of an exception or a sigreturn: all drop what they jump over.
func (s shadow) transfer(stack, sp uint64) { s[stack] = s.live(stack, sp) }

// matches reports whether sites are the callers from c on, or the first of them if truncated.
func (c *caller) matches(sites []uint64, truncated bool) bool {
	for i, site := range sites {
		if c == nil || c.site != site {
			return false
		} else if c.popped != nil && c.popped.matches(sites[i+1:], truncated) {
			return true
		}
		c = c.outer
	}
	return truncated || c == nil
}
