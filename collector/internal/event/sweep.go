package event

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// Probes belong to the whole machine, while a PID means something only in one namespace. So a probe is named
// proffs_PID_TOKEN/probe, where the PID is only for people to read, and its creator holds an open file description lock
// (F_OFD_SETLK) on byte TOKEN of lockFile for as long as it wants the probe. Every mount of tracefs shows the same
// inode, and the kernel drops the lock when its holder dies: a probe without a lock is an orphan, whichever namespace
// it came from.
const (
	groupPrefix = "proffs_"
	lockFile    = "README" // always there, and opening it has no effect on tracing
)

var ourProbePattern = regexp.MustCompile(`(?m)^p:(` + groupPrefix + `\d+_([0-9a-f]{8})/probe) `)

// lockProbeName returns the name for a new probe, which is safe from SweepProbes until holder is closed.
func lockProbeName(tracefs *os.Root, token uint32) (probe string, holder *os.File, err error) {
	if holder, err = tracefs.Open(lockFile); err != nil {
		return "", nil, err
	}
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: int64(token), Len: 1}
	if err := unix.FcntlFlock(holder.Fd(), unix.F_OFD_SETLK, &lock); err != nil {
		holder.Close()
		return "", nil, err
	}
	return fmt.Sprintf("%s%d_%08x/probe", groupPrefix, os.Getpid(), token), holder, nil
}

func isLocked(tracefs *os.Root, hexToken string) (bool, error) {
	token, err := strconv.ParseInt(hexToken, 16, 64)
	if err != nil {
		return false, err
	}
	f, err := tracefs.Open(lockFile)
	if err != nil {
		return false, err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: token, Len: 1}
	err = unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock)
	return lock.Type != unix.F_UNLCK, err
}

// SweepProbes removes the probes that dead proffs daemons left, unless something is using them. A process that cannot
// use tracefs has nothing to sweep, which is no error.
func (m *Machine) SweepProbes() error {
	err := errors.Join(m.sweep(Uprobe), m.sweep(Kprobe))
	if cause := refusal.CauseOf(err); cause == refusal.Denied || cause == refusal.Unsupported {
		return nil
	}
	return err
}

func (m *Machine) sweep(kind Kind) error {
	tracefs, err := m.openTracefs()
	if err != nil {
		return refuseTracefs(err)
	}
	defer tracefs.Close()
	listing, err := tracefs.ReadFile(probeFile(kind))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return refuseTracefs(err)
	}
	var failures []error
	for _, match := range ourProbePattern.FindAllStringSubmatch(string(listing), -1) {
		locked, err := isLocked(tracefs, match[2])
		if err != nil {
			return refuseTracefs(err)
		}
		if locked {
			continue
		}
		if err := m.removeProbe(kind, match[1]); refusal.CauseOf(err) != refusal.Busy {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
