package fs

import (
	"sync"
	"time"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/fusefs"
	"github.com/proffs/proffs/fs/internal/mountpoint"
	"github.com/proffs/proffs/jit/foreign"
)

const (
	probeTimeout = 5 * time.Second
	// How long files that are open at Unmount go on being served. A shell inside the mount would keep it for ever.
	unmountGrace = time.Second
)

// Prepare makes dir ready for a mount: it creates it, and clears a dead proffs mount from it. It refuses a live or
// hung proffs mount and a mount of any other kind, and gives up on a directory that does not answer in five seconds.
// Tree.Mount calls it too; call it first to fail before anything is started.
func Prepare(dir string) error {
	_, err := mountpoint.Prepare(dir, probeTimeout)
	return err
}

// Mount is a mounted tree.
type Mount struct {
	point mountpoint.Mounted
	done  chan struct{}
	end   func()
}

// Mount serves the tree on dir, and returns once dir answers. Root's mount is open to all users, each seeing their
// own processes; anyone else's needs fusermount3 and is theirs alone. Requests from this process itself are refused.
func (t *Tree) Mount(dir string) (*Mount, error) {
	if !t.files.Live() {
		return nil, refusal.New(refusal.Unsupported, "a tree over sessions alone cannot be mounted; make one with New, or use Read")
	}
	dir, err := mountpoint.Prepare(dir, probeTimeout)
	if err != nil {
		return nil, err
	}
	server, err := fusefs.Serve(t.files, dir, mountpoint.Subtype, t.logger)
	if err != nil {
		return nil, err
	}
	point, err := mountpoint.Find(dir)
	if err != nil {
		_ = server.Unmount() // the first error is the cause
		return nil, err
	}
	m := &Mount{point: point, done: make(chan struct{})}
	m.end = sync.OnceFunc(func() { close(m.done) })
	stopServing := foreign.Serving(point.Device())
	go func() {
		server.Wait()
		stopServing()
		m.end()
	}()
	return m, nil
}

// Done is closed when the mount is gone, by `umount` or by Unmount, and its last request is answered. After Unmount
// that takes a second at most, whoever is still inside.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Unmount takes the tree off its directory at once, even while it is in use. Repeating it is harmless.
func (m *Mount) Unmount() error {
	select {
	case <-m.done:
		return nil // the kernel may have given our device number to another mount
	default:
	}
	err := m.point.Detach()
	time.AfterFunc(unmountGrace, m.end)
	return err
}
