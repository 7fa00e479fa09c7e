package elffile

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/embedded"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// clockTick is the most by which the kernel's coarse clock, and so a file's times, may be early.
const clockTick = 10 * time.Millisecond

// FileID is what the kernel's record tells of a mapped file. It outlasts a rewrite of the file in place.
type FileID struct {
	Path          string
	Device, Inode uint64
	Generation    uint64 // differs when an inode number is used again; 0 if not known
	Offset        uint64 // of the mapping, which in an archive chooses the member
	Compat        bool   // it is the vdso of a 32-bit process, which is not ours
}

// Identity is one mapping of a file.
type Identity struct {
	FileID
	BuildID  string // if set, it is checked instead of the device and inode
	MappedAt jit.Time
}

// isMapped reports whether this is the mapped inode, with the bytes that it had when its code ran.
func (f *File) isMapped(id Identity, ranAt jit.Time, r route) bool {
	switch {
	case id.BuildID == "" && !isMappedInode(f.file, r.root, f.stat(), id, r.viaProcess):
		return false
	case procmaps.IsMemfd(id.Path):
		return true
	case r.isMapping():
		// Deleting or renaming a file moves its ctime too, and a program runs on through both.
		return !isAfter(f.stat().Mtim, ranAt) && !isAfter(f.bornAt(), ranAt)
	}
	return f.UnchangedSince(id, ranAt)
}

// UnchangedSince reports whether the file has been left alone since a mapping's code ran. It goes by the ctime, since
// cp -p and tar set the mtime back.
func (f *File) UnchangedSince(id Identity, ranAt jit.Time) bool {
	return !isAfter(f.stat().Ctim, max(id.MappedAt, ranAt-jit.Time(clockTick)))
}

// bornAt is zero if the filesystem does not keep it.
func (f *File) bornAt() syscall.Timespec {
	var stat unix.Statx_t
	err := unix.Statx(int(f.file.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return syscall.Timespec{}
	}
	return syscall.Timespec{Sec: stat.Btime.Sec, Nsec: int64(stat.Btime.Nsec)}
}

// parseMapped parses the ELF file that a mapping is of: the whole file, or a member of it.
func (f *File) parseMapped(id Identity) error {
	err := f.parse(embedded.Member{})
	if id.Offset > 0 && !procmaps.IsMemfd(id.Path) && (err != nil || !embedded.Maps(f.File, id.Offset, elf.PF_X)) {
		if member, failure := embedded.At(f.reader, f.Info.Size(), int64(id.Offset)); failure == nil {
			if err = f.parse(member); err != nil {
				return cmp.Or(f.ReadError(), corrupt(fmt.Errorf("its member %s is not a whole ELF file (%w)", member.Suffix[2:], err)))
			}
		} else if err != nil && !errors.Is(failure, embedded.ErrNone) {
			return cmp.Or(f.ReadError(), corrupt(failure))
		}
	}
	if err != nil {
		return cmp.Or(f.ReadError(), whyNotELF(f.reader, err))
	}
	return nil
}

func isMappedInode(file *os.File, root string, stat *syscall.Stat_t, id Identity, viaProcess bool) bool {
	// Overlay and btrfs give stat another device than they give a mapping, so there the path must agree instead.
	return stat.Ino == id.Inode && (stat.Dev == id.Device || viaProcess && hasPath(file, id.Path) || isMountOf(file, root, id.Device))
}

// isAfter reports whether one of a file's times is after a moment.
func isAfter(stamp syscall.Timespec, at jit.Time) bool {
	age := time.Duration(jit.Now() - at) // read first, so that a pause here makes the moment seem later, never earlier
	moment := time.Now().Add(-age)
	stamped := time.Unix(stamp.Unix())
	return stamped.After(moment) && !stamped.After(time.Now()) // a time in the future is a wrong clock, not a later write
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
