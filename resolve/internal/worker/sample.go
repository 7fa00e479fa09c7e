package worker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// The limit on the copies of waiting samples is between these. The least holds two of the deepest stacks.
const minQueuedBytes, maxQueuedBytes = 2<<20 + 8<<10, 48 << 20

// deferred is the copy of a sample that waits for its worker.
type deferred struct {
	sample unwind.Sample
	space  space.Space // at the time of the sample
	buffer *[]byte     // backs the bytes of the sample
	done   func(*unwind.Stack)

	// taken is set by whoever finishes the sample: its worker, or Queue.Expire.
	taken     atomic.Bool
	delivered bool
}

// backlog is the memory of all deferred samples.
type backlog struct {
	bytes   int // only the Queue's goroutine uses it
	buffers sync.Pool
	stacks  sync.Pool
}

func (d *deferred) size() int {
	return 1024 + len(d.sample.Stack) + len(d.sample.Goroutine.Stack) + len(d.sample.Walked)
}

// add copies what a sample points to, which is in the kernel's ring.
func (b *backlog) add(d *deferred) {
	s := &d.sample
	if d.buffer, _ = b.buffers.Get().(*[]byte); d.buffer == nil || cap(*d.buffer) > d.size()+d.size()/4 { // the rest would not be counted
		d.buffer = new([]byte)
	}
	bytes := append(append(append((*d.buffer)[:0], s.Stack...), s.Goroutine.Stack...), s.Walked...)
	stackEnd, goroutineEnd := len(s.Stack), len(s.Stack)+len(s.Goroutine.Stack)
	*d.buffer, s.Stack, s.Goroutine.Stack, s.Walked = bytes, bytes[:stackEnd], bytes[stackEnd:goroutineEnd], bytes[goroutineEnd:]
	words := slices.Concat(s.KernelChain, s.UserChain, s.Registers)
	kernelEnd, userEnd := len(s.KernelChain), len(s.KernelChain)+len(s.UserChain)
	s.KernelChain, s.UserChain, s.Registers = words[:kernelEnd], words[kernelEnd:userEnd], words[userEnd:]
	b.bytes += d.size()
}

// recycle wipes a sample's stack bytes, which hold secrets, and keeps their memory.
func (b *backlog) recycle(d *deferred) {
	clear(*d.buffer)
	b.buffers.Put(d.buffer)
}

func (b *backlog) newStack() *unwind.Stack {
	if stack, ok := b.stacks.Get().(*unwind.Stack); ok {
		return stack
	}
	return new(unwind.Stack)
}

func (b *backlog) recycleStack(stack *unwind.Stack) { b.stacks.Put(stack) }
