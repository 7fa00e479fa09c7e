// Package fusefs serves a tree through go-fuse. It is the only package that knows of FUSE and of errnos.
//
// The hazards that shape it:
//
//   - A report's size is unknown until it is opened, yet tar, tail and cp trust stat. So every lookup of a file
//     makes a new inode, which has a nominal size until it is opened and its snapshot's size after.
//   - The kernel shares its caches between users, so reads bypass the page cache, and no name is cached but those
//     of steps, which exist for everyone.
//   - Any signal to a caller cancels its request, and Go programs signal themselves all the time. An open, a write or a
//     close ends early only for a signal that is ending its caller: see package signals.
//   - A daemon that uses its own mount can deadlock beyond kill -9, and a profiled process can lead it there by
//     mapping a report. Its own requests are refused before they reach the tree.
//   - close(2) sends FLUSH for every duplicate of a descriptor, and RELEASE only after it has returned: see close.go.
package fusefs

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/background"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/mountpoint"
	"github.com/proffs/proffs/fs/internal/tree"
)

const device = "/dev/fuse"

// mount is what the nodes of one mount share.
type mount struct {
	tree    *tree.Tree
	log     *slog.Logger
	owner   fuse.Owner
	started time.Time
	seed    maphash.Seed
	inodes  inodes
}

// Serve mounts a tree on dir, with the type fuse.SUBTYPE.
func Serve(files *tree.Tree, dir, subtype string, log *slog.Logger) (*fuse.Server, error) {
	return serve(files, dir, subtype, log, forgetOn(dir))
}

func serve(files *tree.Tree, dir, subtype string, log *slog.Logger, forget func([]*fs.Inode)) (*fuse.Server, error) {
	m := &mount{
		inodes:  inodes{forget: forget},
		tree:    files,
		log:     log,
		owner:   fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())},
		started: time.Now(),
		seed:    maphash.MakeSeed(),
	}
	root := os.Geteuid() == 0
	server, err := fs.Mount(dir, &node{mount: m, at: files.Root(), time: m.started}, &fs.Options{
		RootStableAttr: &fs.StableAttr{Ino: m.ino("")},
		MountOptions: fuse.MountOptions{
			Name:               subtype,
			FsName:             subtype,
			DirectMountStrict:  root,
			AllowOther:         root,
			DisableSplice:      true, // reports are in memory, and each splice would keep a pipe open for good
			DisableXAttrs:      true,
			DisableReadDirPlus: true,
			Logger:             slog.NewLogLogger(log.Handler(), slog.LevelWarn),
			PanicHandler: func(cause any) fuse.Status {
				background.LogPanic(log, cause)
				return fuse.EIO
			},
		},
	})
	if err != nil {
		return nil, explain(dir, root, err)
	}
	return server, nil
}

// explain finds what a failed mount lacked.
func explain(dir string, root bool, err error) error {
	const otherwise = "`proffs run` needs no mount"
	fuseDevice, deviceErr := os.OpenFile(device, os.O_RDWR, 0)
	if deviceErr == nil {
		fuseDevice.Close()
	}
	switch {
	case errors.Is(deviceErr, os.ErrPermission) && !root:
		return refusal.New(refusal.Denied, "cannot mount: %w; use sudo, or have %s given mode 666, as the fuse3 package does; %s", deviceErr, device, otherwise)
	case deviceErr != nil:
		return refusal.New(refusal.Unsupported, "cannot mount: %w; run `modprobe fuse`, or start the container with --device %s; %s", deviceErr, device, otherwise)
	case root && errors.Is(err, os.ErrPermission):
		return refusal.New(refusal.Denied, "cannot mount on %s: %w; mounting needs CAP_SYS_ADMIN; %s", dir, err, otherwise)
	case root:
		return refusal.New(refusal.Failed, "cannot mount on %s: %w", dir, err)
	}
	helper, missing := mountpoint.Helper()
	if missing != nil {
		return refusal.New(refusal.Unsupported, "a mount without root needs fusermount3: install the fuse3 package, or use sudo; %s", otherwise)
	}
	return refusal.New(refusal.Denied, "%s could not mount on %s; name a directory that you own and can write to, or use sudo (%w)", filepath.Base(helper), dir, err)
}

// callerOf returns a request's sender, or EDEADLK if that is one of our own threads.
func callerOf(ctx context.Context) (access.Caller, syscall.Errno) {
	caller, ok := fuse.FromContext(ctx)
	if !ok {
		return access.Caller{}, syscall.EIO
	}
	// Signal 0 sends nothing: it asks whether the thread is in this process.
	if syscall.Tgkill(os.Getpid(), int(caller.Pid), 0) == nil {
		return access.Caller{}, syscall.EDEADLK
	}
	return access.Caller{UID: caller.Uid, GID: caller.Gid, PID: int32(caller.Pid)}, 0
}

// errno never gives ENOSYS, on which the kernel repeats a write or stops asking, nor EAGAIN, on which programs poll.
func errno(err error) syscall.Errno {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, control.ErrInterrupted):
		return syscall.ECANCELED // EINTR would say that nothing was written, and programs would write it again for ever
	case errors.Is(err, context.Canceled):
		return syscall.EINTR
	}
	switch refusal.CauseOf(err) {
	case refusal.Invalid:
		return syscall.EINVAL
	case refusal.NotFound:
		return syscall.ENOENT
	case refusal.NoProcess:
		return syscall.ESRCH
	case refusal.Exists:
		return syscall.EEXIST
	case refusal.Denied:
		return syscall.EACCES
	case refusal.Unsupported:
		return syscall.EOPNOTSUPP
	case refusal.OutOfRange:
		return syscall.ERANGE
	case refusal.TooLarge:
		return syscall.E2BIG
	case refusal.NoSpace:
		return syscall.ENOSPC
	case refusal.NoResources:
		return syscall.ENOMEM
	case refusal.Busy:
		return syscall.EBUSY
	case refusal.Corrupt:
		return syscall.EBADMSG
	default:
		return syscall.EIO
	}
}
