package elffile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// Identity tells one mapped file from another.
type Identity struct {
	Path    string
	BuildID string

	// These are for a file with no build id. It can be rewritten in place, so each mmap of it is checked afresh.
	Device, Inode uint64
	MappedAt      jit.Time

	Compat bool // it is the vdso of a 32-bit process, which is not ours
}

// verify returns errGone if the file is not the one that was mapped.
func verify(file *os.File, root string, id Identity, ranAt jit.Time, viaProcess bool) (*File, error) {
	reader, err := foreign.NewReader(file)
	if err != nil {
		return nil, err
	}
	info, err := reader.Stat()
	if IsTransient(err) {
		return nil, errors.Unwrap(err)
	} else if err != nil {
		return nil, errGone
	}
	f := &File{Closer: file, reader: reader, Info: info}
	stat := info.Sys().(*syscall.Stat_t)
	if id.BuildID == "" && (!isMappedInode(file, root, stat, id, viaProcess) || writtenSince(stat, ranAt) && !procmaps.IsMemfd(id.Path)) {
		return nil, errGone
	}
	parsed, err := symtab.Open(reader)
	if err != nil {
		if err := f.ReadError(); err != nil {
			return nil, err
		}
		if id.BuildID != "" && (!viaProcess || !hasPath(file, id.Path)) {
			return nil, errGone
		}
		return nil, &CorruptError{err}
	}
	c := Content{BuildID: symtab.BuildID(parsed), size: stat.Size, Owner: stat.Uid}
	if id.BuildID != "" && c.BuildID != id.BuildID {
		return nil, cmp.Or(f.ReadError(), errGone)
	}
	if c.BuildID == "" {
		c.device, c.inode, c.changed = stat.Dev, stat.Ino, stat.Ctim
	}
	f.File, f.Content = parsed, c
	return f, nil
}

func isMappedInode(file *os.File, root string, stat *syscall.Stat_t, id Identity, viaProcess bool) bool {
	// Overlay and btrfs give stat another device than they give a mapping, so there the path must agree instead.
	return stat.Ino == id.Inode && (stat.Dev == id.Device || viaProcess && hasPath(file, id.Path) || isMountOf(file, root, id.Device))
}

func writtenSince(stat *syscall.Stat_t, at jit.Time) bool {
	age := time.Duration(jit.Now() - at) // read first, so that a pause here makes the run seem later, never earlier
	ran := time.Now().Add(-age)
	written := time.Unix(stat.Mtim.Unix())
	return written.After(ran) && !written.After(time.Now()) // a time in the future is a wrong clock, not a later write
}

func hasPath(file *os.File, path string) bool {
	target, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	return err == nil && strings.HasSuffix(procmaps.TrimDeleted(target), path)
}

// isMountOf reports whether a file that was opened below a process's root is on the filesystem that a mapping names.
// Overlay and btrfs give stat another device than they give a mapping, but mountinfo has the mapping's.
func isMountOf(file *os.File, root string, device uint64) bool {
	var stat unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &stat)
	if err != nil || stat.Mask&unix.STATX_MNT_ID == 0 {
		return false
	}
	proc, isProcess := strings.CutSuffix(root, "/root")
	if !isProcess {
		proc = "/proc/self"
	}
	table, err := os.Open(proc + "/mountinfo")
	if err != nil { // the process has exited
		return false
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, func(m *mountinfo.Info) (skip, stop bool) {
		return uint64(m.ID) != stat.Mnt_id, uint64(m.ID) == stat.Mnt_id
	})
	return err == nil && len(mounts) == 1 && unix.Mkdev(uint32(mounts[0].Major), uint32(mounts[0].Minor)) == device
}
