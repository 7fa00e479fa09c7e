package collector

import (
	"os"

	"github.com/proffs/proffs/collector/internal/rights"
)

// Caller is the process that gave a command. Its supplementary groups are looked up by its PID.
type Caller struct {
	UID, GID uint32
	PID      int32
}

// Open opens a regular file for reading, if the caller could.
func (c Caller) Open(path string) (*os.File, error) { return c.user().Open(path) }

func (c Caller) user() rights.User { return rights.Caller(c).User() }

func ourselves() Caller {
	return Caller{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), PID: int32(os.Getpid())}
}
