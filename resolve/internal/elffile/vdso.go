package elffile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// OpenVDSO copies our own vdso, which is the one that every 64-bit process has.
func OpenVDSO() (*File, error) { return copyVDSO(jit.PID(os.Getpid()), "/proc/self/mem") }

// openCompatVDSO copies the vdso of a 32-bit process.
func openCompatVDSO(pid jit.PID) (*File, error) {
	f, err := copyVDSO(pid, fmt.Sprintf("/proc/%d/mem", pid))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, deniedError(os.Geteuid())
	case err != nil && !IsTransient(err):
		return nil, errors.New("that of a 32-bit program is read from the process, which had exited")
	}
	return f, err
}

func copyVDSO(pid jit.PID, memoryPath string) (*File, error) {
	const maxBytes = 1 << 20
	maps, err := procmaps.Read(pid)
	if err != nil {
		return nil, err
	}
	memory, err := os.Open(memoryPath)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	for _, m := range maps {
		if m.Path != procmaps.VDSO {
			continue
		}
		copied := make([]byte, min(m.End-m.Start, maxBytes))
		if _, err := memory.ReadAt(copied, int64(m.Start)); err != nil {
			return nil, err
		}
		parsed, err := symtab.Open(bytes.NewReader(copied))
		if err != nil {
			return nil, err
		}
		return &File{File: parsed, Closer: parsed, bytes: bytes.NewReader(copied), Content: Content{BuildID: symtab.BuildID(parsed)}}, nil
	}
	return nil, errors.New("proffs itself has no vdso to read")
}
