// Package memory shares the setting memory out among its users, and holds Go's heap to it.
//
// A [Budget] has the shares of what sampling keeps: names and stores. What they leave is the [Pool], on which all other work draws.
package memory

const (
	// programBytes is the binary's own pages, which are resident but no part of Go's heap.
	programBytes = 14 << 20
	// runtimeBytes is what Go takes for stacks and bookkeeping, and we for the process table.
	runtimeBytes = 10 << 20
	// slackBytes is for garbage, and for heap pages that are partly used. Without it a small heap is collected without pause.
	slackBytes = 10 << 20
)

// Budget is what is left of the setting memory beside the binary and the kernel's buffers.
type Budget struct {
	Heap int // the limit for Go's heap
	room int // for names, samples and the pool
}

// NewBudget takes the setting, the bytes in the kernel's rings and maps, and those given to Pool.Pin.
func NewBudget(setting, buffers, pinned int) Budget {
	heap := setting - programBytes - buffers
	return Budget{heap, max(heap-runtimeBytes-pinned, 4<<20)}
}

// Names is for the tables of native images, and as much again for the names of all live runtimes. Since those can be read
// again, they make up for the bytes by which memory is short.
func (b Budget) Names(short int) int {
	const least = 2 << 20
	return max(b.room/4-short, min(b.room/4, least))
}

// ExitedJITs is for what jit/PID shows of processes that have exited.
func (b Budget) ExitedJITs() int { return b.room / 16 }

// Pool returns what names and stores of the given sizes leave. It allows for the copy of a store that is being rebuilt,
// and for the garbage and the partly used pages that work leaves.
func (b Budget) Pool(names int, sizes []int) int {
	left := b.room - b.room/6 - names
	for _, size := range sizes {
		left -= size + size/2
	}
	return left
}

// storesShare is only two fifths, since a store that is being rebuilt exists twice, and readers and the garbage collector need
// room too.
func storesShare(room int) int { return room * 2 / 5 }

// Stores returns a budget for each store of the given sizes, when the three shares above hold so many bytes.
//
// Each gets an equal share, and a part of what the small ones leave of theirs.
func (b Budget) Stores(names int, sizes []int) []int {
	room := b.room - min(names, b.room*3/4)
	total := storesShare(max(room-slackBytes, room/2))
	budgets := make([]int, len(sizes))
	for i := range sizes {
		share, spare, large := total/len(sizes), 0, 1
		for other, size := range sizes {
			if unused := share - 2*size; other != i && unused > 0 {
				spare += unused
			} else if other != i {
				large++
			}
		}
		budgets[i] = share + spare/large
	}
	return budgets
}
