package fusefs

import (
	"context"
	"log/slog"
	"path"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/signals"
	"github.com/proffs/proffs/fs/internal/tree"
)

// file is an open file: a snapshot to read, commands to write, or both.
type file struct {
	snapshot tree.Snapshot
	commands *control.File
	log      *slog.Logger
	ino      uint64
	opener   int32
	writer   atomic.Int32 // the latest
}

var _ interface {
	fs.FileReader
	fs.FileWriter
	fs.FileFlusher
	fs.FileLseeker
	fs.FileReleaser
} = (*file)(nil)

func (n *node) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	by, code := callerOf(ctx)
	if code != 0 {
		return nil, 0, code
	}
	f := &file{snapshot: tree.Snapshot{Content: content.Bytes(nil)}, log: n.mount.log, ino: n.StableAttr().Ino, opener: by.PID}
	var err error
	mode := flags & syscall.O_ACCMODE
	if mode != syscall.O_RDONLY {
		f.commands, err = n.mount.tree.OpenControl(by, n.at)
	}
	if err == nil && mode != syscall.O_WRONLY {
		f.snapshot, err = n.snapshot(ctx, by)
	}
	if err != nil {
		return nil, 0, errno(err)
	}
	if f.commands == nil {
		return f, fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH, 0
	}
	return f, fuse.FOPEN_DIRECT_IO, 0
}

func (n *node) snapshot(ctx context.Context, by access.Caller) (tree.Snapshot, error) {
	waiting, stop := signals.Watch(by.PID, ctx.Done())
	defer stop()
	return n.mount.tree.Open(waiting, by, n.at)
}

func (f *file) Read(_ context.Context, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	return fuse.ReadResultData(f.snapshot.Content.Slice(dest, int(offset))), 0
}

// Write ignores the offset: a ctl file is a stream.
func (f *file) Write(ctx context.Context, data []byte, _ int64) (uint32, syscall.Errno) {
	by, code := callerOf(ctx)
	if code != 0 {
		return 0, code
	}
	f.writer.Store(by.PID)
	waiting, stop := signals.Watch(by.PID, ctx.Done())
	defer stop()
	if err := f.commands.Write(waiting, data); err != nil {
		return 0, errno(err)
	}
	return uint32(len(data)), 0
}

// Lseek is asked only for data and holes. Left to go-fuse, a report would end in a hole at its nominal size.
func (f *file) Lseek(_ context.Context, offset uint64, whence uint32) (uint64, syscall.Errno) {
	switch size := uint64(f.snapshot.Content.Size()); {
	case offset >= size:
		return 0, syscall.ENXIO
	case whence == unix.SEEK_HOLE:
		return size, 0
	}
	return offset, 0
}

// directory is an open directory. go-fuse makes one call at a time on it.
type directory struct {
	node     *node
	snapshot tree.Snapshot
	next     uint64 // counting . and ..
}

var _ interface {
	fs.FileReaddirenter
	fs.FileSeekdirer
	fs.FileReleasedirer
} = (*directory)(nil)

func (n *node) OpendirHandle(ctx context.Context, _ uint32) (fs.FileHandle, uint32, syscall.Errno) {
	snapshot, code := n.list(ctx)
	if code != 0 {
		return nil, 0, code
	}
	return &directory{node: n, snapshot: snapshot}, 0, 0
}

func (n *node) list(ctx context.Context) (tree.Snapshot, syscall.Errno) {
	by, code := callerOf(ctx)
	if code != 0 {
		return tree.Snapshot{}, code
	}
	snapshot, err := n.snapshot(ctx, by)
	return snapshot, errno(err)
}

func (d *directory) Readdirent(context.Context) (*fuse.DirEntry, syscall.Errno) {
	entry := tree.Entry{Kind: tree.Dir}
	switch {
	case d.next < 2:
		entry.Name = ".."[:d.next+1]
	case d.next-2 < uint64(len(d.snapshot.Entries)):
		entry = d.snapshot.Entries[d.next-2]
	default:
		return nil, 0
	}
	d.next++
	ino := d.node.mount.ino(path.Join("/", d.node.at.Path, entry.Name)[1:])
	return &fuse.DirEntry{Name: entry.Name, Mode: fileType(entry.Kind), Ino: ino, Off: d.next}, 0
}

// Seekdir lists the directory afresh at offset 0, as POSIX asks of rewinddir.
func (d *directory) Seekdir(ctx context.Context, offset uint64) syscall.Errno {
	if offset == 0 {
		snapshot, code := d.node.list(ctx)
		if code != 0 {
			return code
		}
		d.snapshot.Release()
		d.snapshot = snapshot
	}
	d.next = offset
	return 0
}

func (d *directory) Releasedir(context.Context, uint32) { d.snapshot.Release() }
