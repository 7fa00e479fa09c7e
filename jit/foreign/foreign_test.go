package foreign

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/fslimit"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// maze makes a directory with every kind of link, and returns its path and its descriptor.
func maze(t testing.TB) (string, int) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/a/b", 0o755))
	must(t, os.WriteFile(dir+"/a/f", nil, 0o644))
	for name, target := range map[string]string{
		"l": "a/b", "a/b/up": "../../..", "a/abs": "/a/f", "a/out": dir + "/a", "loop": "loop", "x": "/x", "none": "missing",
		"a/slash": "f/", "a/self": ".", "p": "/proc/self/root" + dir,
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return dir, fd
}

// outcome is a file's identity, or why there is none.
type outcome struct {
	device, inode uint64
	err           error
}

func outcomeOf(fd int, err error) outcome {
	if err != nil {
		return outcome{err: err}
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	return outcome{stat.Dev, stat.Ino, err}
}

// FuzzLocate holds each walk to the kernel's own. Each byte picks a name, so that no path strays far from the maze.
func FuzzLocate(f *testing.F) {
	names := []string{"a", "b", "f", "l", "up", "abs", "out", "loop", "x", "none", "slash", "self", "p", ".", "..", ""}
	for seed := range len(names) * len(names) {
		first, second := byte(seed/len(names)), byte(seed%len(names))
		f.Add([]byte{0, first, second})
		f.Add([]byte{first, second, 2})
	}
	dir, root := maze(f)
	f.Fuzz(func(t *testing.T, picks []byte) {
		var picked []string
		for _, pick := range picks[:min(len(picks), 8)] {
			picked = append(picked, names[int(pick)%len(names)])
		}
		path := "/" + strings.Join(picked, "/")
		kernel := func(from int, path string, resolve uint64) outcome {
			for {
				got := outcomeOf(unix.Openat2(from, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}))
				if !errors.Is(got.err, unix.EAGAIN) {
					return got
				}
			}
		}
		for walk, pair := range map[string][2]outcome{
			"Locate":      {outcomeOf(Locate(dir + path)), kernel(unix.AT_FDCWD, dir+path, 0)},
			"locatePlain": {outcomeOf(locatePlain(dir + path)), kernel(unix.AT_FDCWD, dir+path, unix.RESOLVE_NO_MAGICLINKS)},
			"LocateIn":    {outcomeOf(LocateIn(root, path)), kernel(root, path, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_MAGICLINKS)},
		} {
			if pair[0] != pair[1] {
				t.Errorf("%s(%s) gives %v, and the kernel %v", walk, path, pair[0], pair[1])
			}
		}
	})
}

func deviceOf(t *testing.T, path string) uint64 {
	var stat unix.Stat_t
	must(t, unix.Stat(path, &stat))
	return stat.Dev
}

func TestAServedFilesystemIsRefusedUntilItIsNot(t *testing.T) {
	link := t.TempDir() + "/link"
	must(t, os.Symlink("/proc/version", link))
	stop := Serving(deviceOf(t, "/proc"))
	for _, path := range []string{"/proc", "/proc/version", "/proc/../etc", link} {
		if got := outcomeOf(Locate(path)); !errors.Is(got.err, ErrOwnMount) {
			t.Errorf("%s gives %v", path, got)
		}
	}
	stop()
	must(t, outcomeOf(Locate(link)).err)
}

func TestCallsThatHangKeepOthersOutOfTheirFilesystemOnly(t *testing.T) {
	dir, err := Locate("/proc")
	must(t, err)
	defer unix.Close(dir)
	proc, err := fslimit.InodeOf(dir)
	must(t, err)
	var hung []func()
	for range 100 {
		hung = append(hung, proc.FS.Track())
	}
	if got := outcomeOf(Locate("/proc/version")); !errors.Is(got.err, ErrStalled) || !Passing(got.err) {
		t.Errorf("got %v, want ErrStalled", got)
	}
	must(t, outcomeOf(Locate(t.TempDir())).err)
	for _, leave := range hung {
		leave()
	}
	must(t, outcomeOf(Locate("/proc/version")).err)
}

func TestWithinDiscardsALateResultAndPassesOnAPanic(t *testing.T) {
	var resume sync.WaitGroup
	resume.Add(1)
	discarded := make(chan int)
	_, err := Within(time.Millisecond, func() (int, error) { resume.Wait(); return 7, nil }, func(n int) { discarded <- n })
	resume.Done()
	if late := <-discarded; !errors.Is(err, ErrStalled) || late != 7 {
		t.Errorf("got %v, and %d was discarded", err, late)
	}
	defer func() {
		if reason := recover(); reason != "broken" {
			t.Errorf("recovered %v", reason)
		}
	}()
	_, _ = Within(time.Hour, func() (int, error) { panic("broken") }, nil)
}
