// Package fs shows a collector as a tree of files: paths become queries, lines become commands, and tables become
// text. The tree can be read directly, as `proffs run` and `proffs cat` do, or mounted.
//
// The parts, under internal/:
//
//	tree        what is at each path, and who may open it
//	report      views: the tables of reports, path steps and labels
//	control     the table of commands, and the lines that carry them
//	aotmaps     the AOT maps that are open
//	content     what an open file gives to read
//	text        tables as text and as JSON
//	pathname    any name as a path element
//	flame, pprof  the reports that are not text
//	access      who controls, and how much each user may hold
//	background  work that may outlive an interrupted request
//	signals     whether a signal is ending a request's sender
//	fusefs      the FUSE adapter, and the only place with errnos
//	mountpoint  what is mounted on a directory
package fs

import (
	"log/slog"
	"os"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/aotmaps"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/tree"
)

// Config describes the daemon around a tree. The zero value suits a tree that is only read.
type Config struct {
	// Version is what the file `status` gives under that key.
	Version string
	// Log is what the file `log` shows.
	Log *Log
	// Logger gets faults: a panic in a request, or a complaint of the FUSE library.
	Logger *slog.Logger
	// Group, a name or a number, controls the tree along with root, this process's user and, under sudo, SUDO_UID.
	Group string
	// Shutdown runs inside the write of the command `shutdown`, which returns when it does. It may call
	// Mount.Unmount, but must not wait for Mount.Done.
	Shutdown func() error
}

// Tree is the files of proffs. It is safe for concurrent use, and its errors are refusals.
type Tree struct {
	files  *tree.Tree
	logger *slog.Logger
}

// New returns the whole tree over a live collector. It fails if the group is unknown.
func New(c *collector.Collector, config Config) (*Tree, error) {
	controllers, err := access.NewControllers(config.Group)
	if err != nil {
		return nil, err
	}
	if config.Log == nil {
		config.Log = new(Log)
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	files := tree.New(c.Sessions(), c.Past(), &tree.Daemon{
		Collector:   c,
		Controllers: controllers,
		DebugDirs:   c.DebugDirs(),
		Version:     config.Version,
		Log:         config.Log.recent,
		Logger:      config.Logger,
		Shutdown:    config.Shutdown,
	})
	return &Tree{files: files, logger: config.Logger}, nil
}

// OverSessions returns a tree that holds only sessions/, past/ and the maps that OpenMap adds. It cannot be mounted.
func OverSessions(sessions *collector.Sessions) *Tree {
	return &Tree{files: tree.New(sessions, sessions.Past(), nil)}
}

// Read returns a file's content as a controller sees it. The path starts at the root, as in
// "sessions/before/methods" or "counters/default/process/cc1/flame.svg", and links are followed.
func (t *Tree) Read(path string) ([]byte, error) { return t.files.ReadFile(path) }

// List returns the names in a directory, as ls would in a mount. Its path is as for Read.
func (t *Tree) List(path string) ([]string, error) { return t.files.List(path) }

// Element returns the path element that stands for a name, as in "under/"+Element(method).
func Element(name string) string { return pathname.Encode(name) }

// CheckReport says why "counters/NAME/"+path could not be read, whatever the counter: the path names no file, or
// compares with a session that does not open. It needs no counter, so it can be asked before a long run.
func (t *Tree) CheckReport(path string) error { return t.files.CheckReport(path) }

// OpenMap reads a Leyden AOT map with this process's rights, and shows it as aot/NAME. If progress is not nil, it is
// told often how many bytes have been read, and of how many if that is known.
func (t *Tree) OpenMap(name, path string, progress func(done, total int64)) error {
	return t.files.Maps().Load(name, aotmaps.Source{Path: path, Open: os.Open, Progress: progress})
}
