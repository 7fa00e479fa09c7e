package fusefs

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"

	"github.com/proffs/proffs/fs/internal/mountpoint"
	"github.com/proffs/proffs/fs/internal/tree"
)

const (
	// maxInodes take about a megabyte. They are counted after every countEvery lookups.
	maxInodes, countEvery = 1024, 256
	pruneBatch            = 4096 // inodes in one message
)

// inodes counts lookups, so that unused inodes are pruned now and then.
type inodes struct {
	lookups atomic.Uint64
	countAt atomic.Uint64 // the lookup from which they are to be counted again
	pruning atomic.Bool
	forget  func([]*fs.Inode) // asks the kernel to forget those of them that nobody uses
}

// ino is a path's inode number. It must not change, or cp refuses the file; the seed keeps one user from crafting a
// path that collides with another's. FUSE reserves 0 and all ones.
func (m *mount) ino(path string) uint64 { return maphash.String(m.seed, path)>>1 | 1 }

// identify gives a directory the same inode each time, so that a shell can stay in it, and a file a new one.
func (m *mount) identify(at tree.Node, root *fs.Inode) fs.StableAttr {
	id := fs.StableAttr{Mode: fileType(at.Kind), Ino: m.ino(at.Path)}
	lookups := m.inodes.lookups.Add(1)
	if at.Kind == tree.File {
		id.Gen = lookups
	}
	if lookups >= m.inodes.countAt.Load() && m.inodes.pruning.CompareAndSwap(false, true) {
		go func() {
			defer m.inodes.pruning.Store(false)
			// Any name can be looked up, and the kernel, and so go-fuse, would keep each until memory is short.
			all := childrenFirst(nil, root)
			if len(all) > maxInodes {
				m.inodes.forget(all)
			}
			m.inodes.countAt.Store(lookups + uint64(max(countEvery, len(all)/8))) // less often where they cannot be forgotten
		}()
	}
	return id
}

// forgetOn returns inodes.forget for the mount on a directory. Kernels before 6.18 have no notification for it.
func forgetOn(dir string) func([]*fs.Inode) {
	return func(all []*fs.Inode) {
		for batch := range slices.Chunk(all, pruneBatch) {
			if batch[0].NotifyPrune(batch) != 0 {
				_ = mountpoint.DropUnused(dir) // without root, they stay
				return
			}
		}
	}
}

func childrenFirst(found []*fs.Inode, dir *fs.Inode) []*fs.Inode {
	for _, child := range dir.Children() {
		found = append(childrenFirst(found, child), child)
	}
	return found
}

func fileType(kind tree.Kind) uint32 {
	switch kind {
	case tree.Dir:
		return syscall.S_IFDIR
	case tree.Link:
		return syscall.S_IFLNK
	default:
		return syscall.S_IFREG
	}
}
