// Package tree says what is at each path of proffs, and who may open it. It has no FUSE in it.
//
// No tree is stored. A Node is a value computed from its parent and its name, and holds no samples; opening a file
// runs its query once and gives a Snapshot. Nodes can pass between users, so rights are checked at every use.
package tree

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/listing"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/aotmaps"
	"github.com/proffs/proffs/fs/internal/background"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/report"
)

// Collector is the live side of a tree.
type Collector interface {
	control.Collector
	ProfileFor(name string, need collector.Need) (collector.Profile, error)
	Poll(name string, need collector.Need) (collector.Profile, error)
	SaveView(name string, replace bool, path string, p collector.Profile) error
	Process(pid int32) (view.ProcessInfo, bool)
	Events() []collector.Field
	SessionDir() string
	Memory() int64
	MemoryPool() collector.MemoryPool
	ExportStatus() []collector.Field
	JITs() []collector.JITOwner
	JIT(pid int32) (collector.JIT, bool)
}

// Sessions is the saved side of a tree.
type Sessions interface {
	List() ([]string, error)
	Has(name string) bool
	OpenWithin(name string, lease *collector.Lease) (collector.Session, error)
	Delete(name string) error
	Crash() time.Time
}

// Daemon is what a tree needs for everything but sessions/.
type Daemon struct {
	Collector   Collector
	Controllers access.Controllers
	DebugDirs   []string
	Version     string
	Log         func() []byte
	Logger      *slog.Logger // for panics; may be nil
	Shutdown    func() error
}

// Tree is safe for concurrent use.
type Tree struct {
	sessions Sessions
	past     Past
	daemon   *Daemon
	lister   *listing.Lister
	started  time.Time
	quota    *access.Quota
	failures failures
	maps     aotmaps.Set
	queues   control.Queues
	logger   *slog.Logger
	root     Node
}

// New returns a tree. With a nil daemon it holds only sessions/, past/ and aot/, and only ReadFile and CheckReport may
// be called.
func New(sessions Sessions, past Past, daemon *Daemon) *Tree {
	t := &Tree{sessions: sessions, past: past, daemon: daemon, started: time.Now(), queues: control.NewQueues(), logger: slog.New(slog.DiscardHandler)}
	t.quota = access.NewQuota(t.quotaMemory)
	var debugDirs []string
	if daemon != nil {
		debugDirs, t.logger = daemon.DebugDirs, cmp.Or(daemon.Logger, t.logger)
		t.maps.Budget = daemon.Collector
	}
	t.lister = listing.New(debugDirs)
	t.root = asView(t.rootDir(), report.Path{})
	return t
}

// Live reports whether the tree has a daemon, and so can be served.
func (t *Tree) Live() bool { return t.daemon != nil }

// Root returns the top directory.
func (t *Tree) Root() Node { return t.root }

// Lookup returns a directory's child. It runs no query.
func (t *Tree) Lookup(by access.Caller, dir Node, name string) (Node, error) {
	user := t.daemon.Controllers.Identify(by)
	node, err := dir.lookup(user, name)
	if err != nil && (refusal.CauseOf(err) != refusal.NotFound || !isToolLookup(name)) {
		t.failures.record(user, path.Join(dir.Path, name), err)
	}
	return node, err
}

// Access says whether a caller could open a node.
func (t *Tree) Access(by access.Caller, node Node, write bool) error {
	return node.permit(t.daemon.Controllers.Identify(by), write)
}

// Snapshot is an open file's bytes or an open directory's entries.
type Snapshot struct {
	Content content.Content
	Entries []Entry
	Release func() // returns its size to its user's quota
}

// Open reads a file or lists a directory. A failure goes to the caller's `error` too. If ctx is canceled, Open returns
// its error at once; a query that has begun keeps its turn until it ends, and its result is dropped.
func (t *Tree) Open(ctx context.Context, by access.Caller, node Node) (Snapshot, error) {
	user := t.daemon.Controllers.Identify(by)
	var snapshot Snapshot
	result := background.Start(t.logger, func() (err error) {
		snapshot, err = t.snapshot(ctx, user, node)
		return err
	})
	select {
	case err := <-result:
		if err != nil && !errors.Is(err, context.Canceled) {
			t.failures.record(user, node.Path, err)
		}
		return snapshot, err
	case <-ctx.Done():
		go func() {
			if <-result == nil {
				snapshot.Release()
			}
		}()
		return Snapshot{}, ctx.Err()
	}
}

func (t *Tree) snapshot(ctx context.Context, user access.User, node Node) (snapshot Snapshot, err error) {
	if err := node.permit(user, false); err != nil {
		return Snapshot{}, err
	}
	pool, unhold := t.daemon.Collector.MemoryPool(), func() {}
	release, err := t.quota.Hold(ctx, user, node.cost, func() (size int, err error) {
		err = pool.Run(ctx, func(lease *collector.Lease) (err error) {
			user.Lease = lease
			if snapshot, err = node.open(user); err == nil {
				unhold() // that of an earlier run
				size = snapshot.held()
				unhold = pool.Hold(size) // before the lease ends, or the next would be given this memory
			}
			return err
		})
		return size, err
	})
	if err != nil {
		unhold()
		return Snapshot{}, err
	}
	snapshot.Release = func() {
		release()
		unhold()
	}
	return snapshot, nil
}

func (n Node) open(user access.User) (snapshot Snapshot, err error) {
	if n.Kind == Dir {
		snapshot.Entries, err = n.list(user)
	} else {
		snapshot.Content, err = n.read(user)
	}
	return snapshot, err
}

func (s Snapshot) held() (bytes int) {
	if s.Content != nil {
		return s.Content.Held()
	}
	const entryBytes = 24
	for _, entry := range s.Entries {
		bytes += entryBytes + len(entry.Name)
	}
	return bytes
}

// withLease is for work that may need memory outside an open, as a lookup or a command may.
func (t *Tree) withLease(user access.User, work func(access.User) error) error {
	if user.Lease != nil || t.daemon == nil {
		return work(user)
	}
	return t.daemon.Collector.MemoryPool().Run(context.Background(), func(lease *collector.Lease) error {
		user.Lease = lease
		return work(user)
	})
}

// quotaMemory is the setting, unless open reports would then leave little of the pool for making others.
func (t *Tree) quotaMemory() int {
	const leastSetting = 32 << 20
	return min(int(t.daemon.Collector.Memory()), max(2*t.daemon.Collector.MemoryPool().Size(), leastSetting))
}

// OpenControl opens a ctl file for writing. Its commands have the rights of who opened it, as any file's writes do.
func (t *Tree) OpenControl(by access.Caller, node Node) (*control.File, error) {
	user := t.daemon.Controllers.Identify(by)
	if err := node.permit(user, true); err != nil {
		t.failures.record(user, node.Path, err)
		return nil, err
	}
	target := *node.target
	target.By = collector.Caller{UID: by.UID, GID: by.GID, PID: by.PID}
	return control.NewFile(target.Parse, func(line string, err error) { t.failures.record(user, line, err) }, t.logger), nil
}

// RefuseChange is the answer to creating, removing or renaming anything.
func (t *Tree) RefuseChange(by access.Caller, dir Node, name string) error {
	err := refusal.New(refusal.Denied, "files cannot be made, changed or removed here; write a command such as new, save or delete to ctl")
	t.failures.record(t.daemon.Controllers.Identify(by), path.Join(dir.Path, name), err)
	return err
}
