// Package procfile opens the files in which a process announces its code, and trusts none of them. Paths are resolved
// inside the process's own root. A file must be regular, and belong to the process's user.
package procfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/procstatus"
)

// ErrGone means that the process has exited, whether or not another has its PID now.
var ErrGone = errors.New("the process exited before its files could be found")

// userTick is 1/USER_HZ, the unit of times in /proc on every architecture that we run on.
const userTick = 10 * time.Millisecond

// Process is a profiled process as /proc last described it.
type Process struct {
	// InnerPID is the PID in the process's own namespace. It is 0 until Identify has succeeded.
	InnerPID int

	target  code.Target
	started code.Time // its fork, by /proc
	ticks   uint64    // the same, as /proc gives it
	users   []uint32  // every user id that it has been seen with
}

// NewProcess does no I/O.
func NewProcess(t code.Target) *Process {
	return &Process{target: t}
}

// Start is when the process began: its fork, or its latest exec where that was seen.
func (p *Process) Start() code.Time {
	return max(p.started, p.target.Start)
}

func (p *Process) path(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.target.PID, name)
}

// livingPath is the path under a thread that is alive, for the entries that /proc drops once the main thread has
// exited.
func (p *Process) livingPath(name string) string {
	return fmt.Sprintf("/proc/%d/%s", foreign.LivingThread(int(p.target.PID)), name)
}

// Identify reads the process's inner PID, start time and users. It fails with ErrGone if its PID has been reused.
func (p *Process) Identify() error {
	status, err := os.ReadFile(p.path("status"))
	if err != nil {
		return gone(err)
	}
	// stat is read last. If its start time is still the same, the status and whatever the caller opened before were
	// this process's.
	stat, err := os.ReadFile(p.path("stat"))
	if err != nil {
		return gone(err)
	}
	const startField = 19 // counted from the state, which follows the name
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	pids, users := procstatus.Numbers(string(status), "NSpid"), procstatus.Numbers(string(status), "Uid")
	if len(fields) <= startField || len(pids) == 0 || len(users) == 0 {
		return ErrGone
	}
	ticks, err := strconv.ParseUint(fields[startField], 10, 63)
	if err != nil {
		return fmt.Errorf("%s: %w", p.path("stat"), err)
	}
	if p.InnerPID == 0 {
		started := sinceBoot(time.Duration(ticks) * userTick)
		if p.target.Start != 0 && started > p.target.Start+code.Time(2*userTick) {
			return ErrGone
		}
		p.InnerPID, p.started, p.ticks = int(pids[len(pids)-1]), started, ticks
	}
	if ticks != p.ticks {
		return ErrGone
	}
	for _, user := range users {
		if !slices.Contains(p.users, user) {
			p.users = append(p.users, user)
		}
	}
	return nil
}

// gone explains an error from a file under /proc/PID.
func gone(err error) error {
	switch {
	case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ESRCH):
		return ErrGone
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("cannot look into the process (%w): run proffs as its user or as root", err)
	}
	return err
}
