package lines

import (
	"context"
	"fmt"
)

const (
	// Work is counted in bytes read. Each byte reached for the first time earns workPerByte more, so
	// time is linear in the size of the file however its references loop or repeat.
	initialWork    = 16 << 20
	workPerAddress = 4 << 10
	workPerByte    = 64

	initialMemory    = 64 << 20
	memoryPerAddress = 4 << 10
	// recordBytes is about what one unit, scope, declaration or file costs, with its place in a map.
	recordBytes = 160

	maxString     = 1 << 20
	maxNesting    = 1024
	maxAttributes = 256
	maxFiles      = 1 << 17
)

// failure unwinds the parser to the exported function, which returns it as an error.
// It spares a check after every byte, and no made-up value is ever parsed.
type failure struct{ err error }

func fail(format string, args ...any) {
	panic(failure{fmt.Errorf("unusable debug information: "+format, args...)})
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

// budget is what a lookup may still use.
type budget struct {
	ctx          context.Context
	work, memory int64
	sinceCheck   int
}

func newBudget(ctx context.Context, addresses int) *budget {
	return &budget{
		ctx:    ctx,
		work:   initialWork + int64(addresses)*workPerAddress,
		memory: initialMemory + int64(addresses)*memoryPerAddress,
	}
}

func (b *budget) checkContext() {
	if err := b.ctx.Err(); err != nil {
		panic(failure{err})
	}
}

func (b *budget) spend(work int) {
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

// hold accounts for memory that stays in use until the lookup ends.
func (b *budget) hold(bytes int) {
	if b.memory -= int64(bytes); b.memory < 0 {
		fail("it needs over %d MB of memory", initialMemory>>20)
	}
}
