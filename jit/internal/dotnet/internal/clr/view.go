package clr

import (
	"io"

	"github.com/proffs/proffs/jit/internal/remote"
)

// From returns a process's memory from an address on.
func From(memory *remote.Memory, base uint64) io.ReaderAt { return view{memory, base} }

type view struct {
	memory *remote.Memory
	base   uint64
}

func (v view) ReadAt(into []byte, offset int64) (int, error) {
	if err := v.memory.Read(remote.Span{Address: v.base + uint64(offset), Into: into}); err != nil {
		return 0, err
	}
	return len(into), nil
}
