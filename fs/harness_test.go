package fs

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/tree"
	"github.com/proffs/proffs/fs/testdata/fake"
	"github.com/proffs/proffs/testdata/need"
)

// openDir returns a temporary directory that other users can enter.
func openDir(t *testing.T) string {
	t.Helper()
	need.Root(t)
	_, err := os.Stat("/dev/fuse")
	need.That(t, err == nil, "/dev/fuse")
	dir := t.TempDir()
	for _, d := range []string{dir, filepath.Dir(dir)} {
		if err := os.Chmod(d, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const controlGroup = 61050

func fakeTree(t *testing.T, c *fake.Collector) *Tree {
	t.Helper()
	controllers, err := access.NewControllers(strconv.Itoa(controlGroup))
	if err != nil {
		t.Fatal(err)
	}
	log := new(Log)
	logger := slog.New(slog.NewTextHandler(log, nil))
	return &Tree{
		files:  tree.New(fake.Sessions{}, fake.Past{}, &tree.Daemon{Collector: c, Controllers: controllers, Log: log.recent, Logger: logger}),
		logger: logger,
	}
}

// mounted is a real mount. It refuses this process, so tests use it through shells, as people do.
type mounted struct {
	*Mount
	t       *testing.T
	dir     string
	scratch string
	shell   string
	user    *syscall.Credential
}

func mount(t *testing.T, files *Tree) mounted {
	t.Helper()
	return mountOn(t, files, filepath.Join(openDir(t), "new", "the prof"))
}

func mountOn(t *testing.T, files *Tree, dir string) mounted {
	t.Helper()
	scratch := t.TempDir()
	m, err := files.Mount(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Unmount(); err != nil {
			t.Error(err)
		}
		<-m.Done()
	})
	return mounted{Mount: m, t: t, dir: dir, scratch: scratch, shell: "bash"}
}

func (m mounted) as(uid uint32, groups ...uint32) mounted {
	m.user = &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}
	return m
}

// command runs a script in the mount, with $T a scratch directory.
func (m mounted) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	m.t.Cleanup(cancel)
	// The shell enters the mount itself: until a child has exec'd, it holds up a thread of the server's runtime.
	cmd := exec.CommandContext(ctx, m.shell, "-c", `cd "$M" || exit; `+script)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "M=" + m.dir, "T=" + m.scratch}
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: m.user}
	cmd.WaitDelay = time.Second
	return cmd
}

// expect checks all that a script prints, to either stream, and that it succeeds.
func (m mounted) expect(script, want string) {
	m.t.Helper()
	if got, err := m.command(script).CombinedOutput(); string(got) != want || err != nil {
		m.t.Errorf("%s -c %q: %v, printing\n%.2000s\nwant\n%.2000s", m.shell, script, err, got, want)
	}
}
