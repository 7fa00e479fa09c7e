package fusefs

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/fs/internal/tree"
)

// nominalSize is the size of a file that is not open. With 0, tar and rsync would copy nothing without opening it.
const nominalSize = 4096

// lastingTimeout is how long the kernel remembers a name that tells nobody anything. Lookups would otherwise be most of the
// cost of a small report.
const lastingTimeout = time.Minute

type node struct {
	fs.Inode
	mount *mount
	at    tree.Node
	time  time.Time // constant, or tar says that the file changed as it was read
}

var _ interface {
	fs.NodeLookuper
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeAccesser
	fs.NodeReadlinker
	fs.NodeOpener
	fs.NodeOpendirHandler
	fs.NodeCreater
	fs.NodeMkdirer
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeMknoder
	fs.NodeSymlinker
	fs.NodeLinker
	fs.NodeFsyncer
	fs.NodeStatfser
} = (*node)(nil)

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	by, code := callerOf(ctx)
	if code != 0 {
		return nil, code
	}
	at, err := n.mount.tree.Lookup(by, n.at, name)
	if code := errno(err); code == syscall.EINVAL {
		return nil, syscall.ENOENT // to a program, a malformed name is one that is not there
	} else if code != 0 {
		return nil, code
	}
	child := &node{mount: n.mount, at: at, time: n.mount.started}
	if at.Kind == tree.File && !at.Writable() { // an editor would say that ctl has changed since it was read
		child.time = time.Now()
	}
	if at.Lasting && !at.Private {
		out.SetEntryTimeout(lastingTimeout)
	}
	child.describe(&out.Attr)
	return n.NewInode(ctx, child, n.mount.identify(at, n.Root())), 0
}

func (n *node) describe(attr *fuse.Attr) {
	attr.Owner = n.mount.owner
	attr.Nlink = 1 // tells find that a directory's count says nothing of its subdirectories
	attr.SetTimes(&n.time, &n.time, &n.time)
	switch n.at.Kind {
	case tree.Dir:
		attr.Mode = 0o555
	case tree.Link:
		attr.Mode, attr.Size = 0o777, uint64(len(n.at.Link))
	case tree.File:
		// Writable by its owner, so that a copy made with cp can be overwritten by the next one.
		attr.Mode, attr.Size = 0o644, nominalSize
	}
	if n.at.Private {
		attr.Mode &= 0o700
	}
}

// Getattr gets the inode's open file from go-fuse even when the request names none, as fstat's does not.
func (n *node) Getattr(ctx context.Context, open fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	if _, code := callerOf(ctx); code != 0 {
		return code
	}
	n.describe(&out.Attr)
	out.Ino = n.StableAttr().Ino // go-fuse leaves it out of its reply to SETATTR, and the kernel would keep the 0
	if f, ok := open.(*file); ok {
		out.Size = uint64(f.snapshot.Content.Size())
	}
	return 0
}

// Setattr accepts the truncation that `>` asks of ctl.
func (n *node) Setattr(ctx context.Context, open fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if in.Valid&(fuse.FATTR_MODE|fuse.FATTR_UID|fuse.FATTR_GID) != 0 {
		return syscall.EPERM
	}
	if code := n.Access(ctx, unix.W_OK); code != 0 {
		return code
	}
	return n.Getattr(ctx, open, out)
}

func (n *node) Access(ctx context.Context, mask uint32) syscall.Errno {
	by, code := callerOf(ctx)
	if code != 0 {
		return code
	}
	if mask&unix.X_OK != 0 && n.at.Kind == tree.File {
		return syscall.EACCES // the kernel leaves the mode bits to us
	}
	return errno(n.mount.tree.Access(by, n.at, mask&unix.W_OK != 0))
}

func (n *node) Readlink(context.Context) ([]byte, syscall.Errno) { return []byte(n.at.Link), 0 }

func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno { return 0 }

// Statfs gives no blocks, so that df leaves the mount out, as it does /proc. pathconf takes NAME_MAX from here.
func (n *node) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	*out = fuse.StatfsOut{Bsize: nominalSize, Frsize: nominalSize, NameLen: unix.NAME_MAX}
	return 0
}

// Left to go-fuse, removing would seem to succeed, and none of these would say what to do instead.

func (n *node) refuse(ctx context.Context, name string) syscall.Errno {
	by, code := callerOf(ctx)
	if code != 0 {
		return code
	}
	return errno(n.mount.tree.RefuseChange(by, n.at, name))
}

func (n *node) Create(ctx context.Context, name string, _, _ uint32, _ *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	return nil, nil, 0, n.refuse(ctx, name)
}

func (n *node) Mkdir(ctx context.Context, name string, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return nil, n.refuse(ctx, name)
}

func (n *node) Mknod(ctx context.Context, name string, _, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return nil, n.refuse(ctx, name)
}

func (n *node) Symlink(ctx context.Context, _, name string, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return nil, n.refuse(ctx, name)
}

func (n *node) Link(ctx context.Context, _ fs.InodeEmbedder, name string, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return nil, n.refuse(ctx, name)
}

func (n *node) Unlink(ctx context.Context, name string) syscall.Errno { return n.refuse(ctx, name) }

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno { return n.refuse(ctx, name) }

func (n *node) Rename(ctx context.Context, name string, _ fs.InodeEmbedder, _ string, _ uint32) syscall.Errno {
	return n.refuse(ctx, name)
}
