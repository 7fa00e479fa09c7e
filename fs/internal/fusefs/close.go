package fusefs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Flush runs a last line without a newline, if this close is the last.
//
// RELEASE would be the sure sign of that, but close has returned by then, so the writer would neither wait for the
// command nor learn of its failure. FLUSH is waited for, but also comes in mid-line, whenever a child exits or a
// shell drops a duplicate, and `reset` is a harmful half of `reset faults`. So ask the processes known to have had
// the file whether they still do, and when in doubt leave the line to RELEASE.
func (f *file) Flush(ctx context.Context) syscall.Errno {
	if f.commands == nil || !f.commands.Pending() {
		return 0
	}
	by, code := callerOf(ctx)
	if code != 0 {
		return code
	}
	if slices.ContainsFunc(slices.Compact([]int32{f.opener, f.writer.Load(), by.PID}), f.mayBeOpenIn) {
		return 0
	}
	return errno(f.commands.Finish())
}

func (f *file) mayBeOpenIn(pid int32) bool {
	if pid == 0 { // outside our PID namespace
		return true
	}
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	descriptors, err := os.ReadDir(dir)
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		// DONT_SYNC answers from the kernel's inode, with no request to us or to any other filesystem. Our inode
		// numbers are random 63-bit values, so the device need not be compared.
		var stat unix.Statx_t
		if err := unix.Statx(unix.AT_FDCWD, dir+fd.Name(), unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &stat); err != nil {
			return !errors.Is(err, os.ErrNotExist)
		}
		return stat.Ino == f.ino
	})
}

func (f *file) Release(context.Context) syscall.Errno {
	if f.snapshot.Release != nil {
		f.snapshot.Release()
	}
	if f.commands == nil {
		return 0
	}
	return errno(f.commands.Finish())
}
