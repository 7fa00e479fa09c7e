package fusefs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/fs/internal/background"
	"github.com/proffs/proffs/fs/internal/signals"
)

const exitTimeout = 5 * time.Second

// Flush runs a last line without a newline, if this close is the last.
//
// RELEASE would be the sure sign of that, but close has returned by then, so the writer would neither wait for the
// command nor learn of its failure. FLUSH is waited for, but also comes in mid-line, whenever a child exits or a
// shell drops a duplicate, and half a line can do harm: `reset` for `reset faults`. So look in /proc whether the
// processes known to have had the file still do, and when in doubt leave the line to RELEASE.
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
	waiting, stop := signals.Watch(by.PID, ctx.Done())
	defer stop()
	switch state, _ := signals.Read(by.PID); {
	case state.Terminating():
		stop() // the signal may have cut the line short, so it must not run
	case state.Exiting:
		return f.finishAtExit()
	}
	return errno(f.commands.Finish(waiting))
}

// finishAtExit waits for the last line only briefly, since not even SIGKILL reaches a process that is exiting. Exit
// ignores what close returns, and the file error has any failure.
func (f *file) finishAtExit() syscall.Errno {
	select {
	case err := <-background.Start(f.log, func() error { return f.commands.Finish(context.Background()) }):
		return errno(err)
	case <-time.After(exitTimeout):
		return 0
	}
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
	if f.commands == nil || !f.commands.Pending() {
		return 0
	}
	return errno(f.commands.Finish(context.Background())) // nobody waits for RELEASE
}
