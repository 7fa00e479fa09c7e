package memory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Allowed returns the largest setting that the hard limit of this process's cgroup has room for. That limit must be a quarter
// above the setting, for the kernel's own memory, the files being read, and moments when all work peaks together.
func Allowed() int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil { // there is none, or none that can be seen from here
		return math.MaxInt64
	}
	return int64(limit/5*4+4) &^ (1<<20 - 1)
}
