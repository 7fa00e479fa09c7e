package worker

import (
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
	buffer *buffer
	done   func(*unwind.Stack)

	// taken is set by whoever finishes the sample: its worker, or Queue.Expire.
	taken     atomic.Bool
	delivered bool
}

// buffer backs the slices of a sample.
type buffer struct {
	bytes []byte
	words []uint64
}

// Stacks differ in size from one sample to the next, so a buffer serves all within one step.
const sizeStep, maxPooledBytes = 2 << 10, 64 << 10

// backlog is the memory of all deferred samples.
type backlog struct {
	bytes   int                                    // only the Queue's goroutine uses it
	buffers [maxPooledBytes/sizeStep + 1]sync.Pool // by size
	stacks  sync.Pool
}

// bufferBytes is the capacity of its buffer.
func (d *deferred) bufferBytes() int {
	bytes := len(d.sample.Stack) + len(d.sample.Goroutine.Stack) + len(d.sample.Walked)
	if bytes > maxPooledBytes {
		return bytes
	}
	return (bytes + sizeStep - 1) / sizeStep * sizeStep
}

func (d *deferred) size() int { return 1024 + d.bufferBytes() }

// add copies what a sample points to, which is in the kernel's ring.
func (b *backlog) add(d *deferred) {
	s, capacity := &d.sample, d.bufferBytes()
	if capacity <= maxPooledBytes {
		d.buffer, _ = b.buffers[capacity/sizeStep].Get().(*buffer)
	}
	if d.buffer == nil {
		d.buffer = &buffer{bytes: make([]byte, 0, capacity)}
	}
	bytes := append(append(append(d.buffer.bytes[:0], s.Stack...), s.Goroutine.Stack...), s.Walked...)
	stackEnd, goroutineEnd := len(s.Stack), len(s.Stack)+len(s.Goroutine.Stack)
	s.Stack, s.Goroutine.Stack, s.Walked = bytes[:stackEnd], bytes[stackEnd:goroutineEnd], bytes[goroutineEnd:]
	words := append(append(append(d.buffer.words[:0], s.KernelChain...), s.UserChain...), s.Registers...)
	kernelEnd, userEnd := len(s.KernelChain), len(s.KernelChain)+len(s.UserChain)
	s.KernelChain, s.UserChain, s.Registers = words[:kernelEnd], words[kernelEnd:userEnd], words[userEnd:]
	*d.buffer = buffer{bytes, words}
	b.bytes += d.size()
}

// recycle wipes a sample's stack bytes and registers, which hold secrets, and keeps their memory.
func (b *backlog) recycle(d *deferred) {
	clear(d.buffer.bytes)
	clear(d.buffer.words)
	if capacity := cap(d.buffer.bytes); capacity <= maxPooledBytes {
		b.buffers[capacity/sizeStep].Put(d.buffer)
	}
}

func (b *backlog) newStack() *unwind.Stack {
	if stack, ok := b.stacks.Get().(*unwind.Stack); ok {
		return stack
	}
	return new(unwind.Stack)
}

func (b *backlog) recycleStack(stack *unwind.Stack) { b.stacks.Put(stack) }
