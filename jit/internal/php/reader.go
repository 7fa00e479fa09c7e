package php

import "github.com/proffs/proffs/jit/internal/remote"

// wordReader reads nothing after its first failure.
type wordReader struct {
	memory *remote.Memory
	err    error
}

func (r *wordReader) word(address uint64) (value uint64) {
	if r.err == nil {
		value, r.err = r.memory.Word(address)
	}
	return value
}

func (r *wordReader) text(address uint64) (value string) {
	if r.err == nil {
		value, r.err = r.memory.String(address)
	}
	return value
}
