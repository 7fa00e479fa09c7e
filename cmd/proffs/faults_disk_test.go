package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/proffs/proffs/testdata/need"
)

// badDisk is a filesystem that works for everyone but the daemon. As on a hard NFS mount, a signal ends a call that hangs.
type badDisk struct {
	fs.Inode
	dir string

	mu      sync.Mutex
	files   map[string][]byte
	daemon  int           // the PID whose calls go wrong
	hangsAt string        // "open" or "read"
	resumed chan struct{} // closed when it no longer hangs
	hanging int
	// onRead is called, with mu held, before each of the daemon's reads.
	onRead func(offset int64) syscall.Errno
}

// mountBadDisk serves copies of files under their base names. Mount it before the daemon, so that it ends after that.
func mountBadDisk(t *testing.T, paths ...string) *badDisk {
	t.Helper()
	need.Root(t)
	d := &badDisk{dir: OpenDir(t), files: map[string][]byte{}}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		Must(t, err)
		d.files[filepath.Base(path)] = content
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	_, err := fs.Mount(d.dir, d, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, Name: "baddisk"}})
	Must(t, err)
	t.Cleanup(func() { Must(t, syscall.Unmount(d.dir, syscall.MNT_FORCE|syscall.MNT_DETACH)) })
	// go-fuse lets children inherit the device. If this process died, they would then wait for their own answers.
	descriptors, err := os.ReadDir("/proc/self/fd")
	Must(t, err)
	for _, entry := range descriptors {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == "/dev/fuse" {
			fd, err := strconv.Atoi(entry.Name())
			Must(t, err)
			syscall.CloseOnExec(fd)
		}
	}
	return d
}

func (d *badDisk) change(edit func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit()
}

// hang lasts until resume, or until the test ends.
func (d *badDisk) hang(t *testing.T, m *Mount, at string) (resume func()) {
	resumed := make(chan struct{})
	d.change(func() { d.daemon, d.hangsAt, d.resumed = m.Daemon.PID, at, resumed })
	resume = sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	// A test that times out runs no cleanup, and cannot exit while it waits for a daemon that waits for it.
	limit := hangTimeout / 2
	if deadline, ok := t.Deadline(); ok {
		limit = min(limit, time.Until(deadline)-5*time.Second)
	}
	watchdog := time.AfterFunc(limit, resume)
	t.Cleanup(func() { watchdog.Stop() })
	return resume
}

// probe asks for a uprobe on the disk, and returns the refusal. A child writes the command, so that if the daemon
// hangs over it, this process can still be killed, which ends the filesystem.
func (d *badDisk) probe(t *testing.T, m *Mount, name string, pid int) error {
	command := fmt.Sprintf("new p uprobe:%s/%s:work pid=%d", d.dir, name, pid)
	if StartChild(t, exec.Command("sh", "-c", `echo "$1" >"$0"`, m.Path("ctl"), command)).Ended() == 0 {
		return nil
	}
	return errors.New(m.Read("error"))
}

func (d *badDisk) calls() (hanging int) {
	d.change(func() { hanging = d.hanging })
	return hanging
}

// admit blocks a call for as long as it is to hang, and reports whether it is the daemon's.
func (d *badDisk) admit(ctx context.Context, call string) (fromDaemon bool, errno syscall.Errno) {
	caller, _ := fuse.FromContext(ctx)
	var resumed chan struct{}
	d.change(func() {
		if fromDaemon = d.daemon != 0 && syscall.Tgkill(d.daemon, int(caller.Pid), 0) == nil; fromDaemon && call == d.hangsAt {
			resumed = d.resumed
			d.hanging++
		}
	})
	if resumed == nil {
		return fromDaemon, 0
	}
	defer d.change(func() { d.hanging-- })
	select {
	case <-resumed:
		return true, 0
	case <-ctx.Done():
		return true, syscall.EINTR
	}
}

func (d *badDisk) OnAdd(ctx context.Context) {
	for name := range d.files {
		d.AddChild(name, d.NewPersistentInode(ctx, &badFile{disk: d, name: name}, fs.StableAttr{}), false)
	}
}

type badFile struct {
	fs.Inode
	disk *badDisk
	name string
}

var _ interface {
	fs.NodeGetattrer
	fs.NodeOpener
	fs.NodeReader
} = (*badFile)(nil)

func (f *badFile) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	f.disk.change(func() { out.Mode, out.Size = 0o755, uint64(len(f.disk.files[f.name])) })
	return 0
}

func (f *badFile) Open(ctx context.Context, _ uint32) (fs.FileHandle, uint32, syscall.Errno) {
	fromDaemon, errno := f.disk.admit(ctx, "open")
	if fromDaemon {
		return nil, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_DIRECT_IO, errno // or the workload's cached pages would do
	}
	return nil, fuse.FOPEN_KEEP_CACHE, errno
}

func (f *badFile) Read(ctx context.Context, _ fs.FileHandle, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	fromDaemon, errno := f.disk.admit(ctx, "read")
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if fromDaemon && errno == 0 && f.disk.onRead != nil {
		errno = f.disk.onRead(offset)
	}
	content := f.disk.files[f.name]
	return fuse.ReadResultData(dest[:copy(dest, content[min(offset, int64(len(content))):])]), errno
}
