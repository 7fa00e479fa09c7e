package elffile

import (
	"bytes"
	"errors"
	"os"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// OpenVDSO copies our own vdso, which is the one that every 64-bit process has.
func OpenVDSO() (*File, error) {
	maps, err := procmaps.Read(jit.PID(os.Getpid()))
	if err != nil {
		return nil, err
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	for _, m := range maps {
		if m.Path != procmaps.VDSO {
			continue
		}
		copied := make([]byte, m.End-m.Start)
		if _, err := memory.ReadAt(copied, int64(m.Start)); err != nil {
			return nil, err
		}
		parsed, err := symtab.Open(bytes.NewReader(copied))
		if err != nil {
			return nil, &CorruptError{err}
		}
		c := Content{BuildID: symtab.BuildID(parsed), size: int64(len(copied))}
		return &File{File: parsed, Closer: parsed, Content: c}, nil
	}
	return nil, errors.New("proffs itself has no vdso to read")
}
