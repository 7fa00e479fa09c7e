package lines

import (
	"context"
	"fmt"
)

const (
	// Work is counted in bytes read. Each byte read for the first time adds workPerByte to the budget, so
	// time is linear in the size of the file however its references loop or repeat.
	initialWork    = 16 << 20
	workPerAddress = 4 << 10
	workPerByte    = 64

	initialMemory    = 64 << 20
	memoryPerAddress = 4 << 10
	// recordBytes is about what one unit, scope, declaration or file costs, with its map entry.
	recordBytes = 160

	maxString     = 1 << 20
	maxNesting    = 1024
	maxAttributes = 256
	maxFiles      = 1 << 17
)

// abort is the panic that carries a parse error to the exported function, which returns it.
// That avoids an error check after every byte, and parsing never goes on with a bad value.
type abort struct{ err error }

func fail(format string, args ...any) {
	panic(abort{fmt.Errorf("unusable debug information: "+format, args...)})
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case abort:
		*err = r.err
	default:
		panic(r)
	}
}

// budget is the work and memory that a lookup may still use.
type budget struct {
	ctx          context.Context
	work, memory int64
	sinceCheck   int
	share        int // see Options.Memory
}

// scaled returns the part of a size that goes with a share of memory: from a quarter to all of it.
func scaled(share, size int) int {
	const ample = 32 << 20
	if share == 0 {
		return size
	}
	return size * min(max(share, ample/4), ample) / ample
}

func newBudget(ctx context.Context, addresses, share int) *budget {
	return &budget{
		ctx:    ctx,
		work:   initialWork + int64(addresses)*workPerAddress,
		share:  share,
		memory: int64(scaled(share, initialMemory)) + int64(addresses)*memoryPerAddress,
	}
}

func (b *budget) checkContext() {
	if err := b.ctx.Err(); err != nil {
		panic(abort{err})
	}
}

func (b *budget) chargeWork(work int) {
	if b.sinceCheck += work; b.sinceCheck < 64<<10 {
		return
	}
	b.work -= int64(b.sinceCheck)
	b.sinceCheck = 0
	b.checkContext()
	if b.work < 0 {
		fail("it would have to be read over %d times", workPerByte)
	}
}

// chargeMemory accounts for memory that stays in use until the lookup ends.
func (b *budget) chargeMemory(bytes int) {
	if b.memory -= int64(bytes); b.memory < 0 {
		fail("it needs over %d MB of memory", scaled(b.share, initialMemory)>>20)
	}
}
