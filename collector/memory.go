package collector

import (
	"context"

	"github.com/proffs/proffs/collector/internal/memory"
)

// Lease is the memory that one read has been lent. A nil Lease has no limit.
//
// Deprecated: plumbing between proffs's own packages.
type Lease = memory.Lease

// MemoryPool is the part of the setting memory that readers share.
//
// Deprecated: plumbing between proffs's own packages.
type MemoryPool interface {
	// Run lends memory to work. If the lease fails because memory is short, Run waits for it and runs the work again.
	Run(ctx context.Context, work func(*Lease) error) error
	// Hold counts what is kept for a while, and Pin what stays for hours.
	Hold(bytes int) (release func())
	Pin(bytes int) (release func())
	// Size is in bytes, in use or not.
	Size() int
}

// MemoryPool returns the collector's.
//
// Deprecated: plumbing between proffs's own packages.
func (c *Collector) MemoryPool() MemoryPool { return c.engine.Pool() }
