package jit

import "github.com/proffs/proffs/jit/internal/code"

// Pinned is the part of Bytes that Trim cannot free, because it cannot be read again.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Pinned() int {
	total := 0
	for _, source := range p.found.Load().sources {
		total += pinned(source)
	}
	return total
}

func pinned(source code.Source) int {
	if pinner, ok := source.(code.Pinner); ok {
		return pinner.Pinned()
	}
	return 0
}

// Trim forgets dead code, and all but the most recently used part, from 0 to 1, of what is not pinned. Call it between
// batches, with the time up to which all samples have been named. It returns some of the names that will not be given again.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Trim(part float64, named Time) (dropped []*Name) {
	if p.closed {
		return nil
	}
	if part < 1 {
		p.frames.Trim(part)
	}
	p.frameBytes.Store(int64(p.frames.Bytes()))
	for _, source := range p.found.Load().sources {
		if trimmer, ok := source.(code.Trimmer); ok {
			limit := code.NoLimit
			if part < 1 {
				limit = int(part * float64(source.Bytes()-pinned(source)))
			}
			dropped = append(dropped, trimmer.Trim(limit, named)...)
		}
	}
	return dropped
}
