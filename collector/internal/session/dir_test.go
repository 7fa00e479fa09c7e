package session

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/testdata/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cause refusal.Cause, words ...string) {
	t.Helper()
	if err == nil || refusal.CauseOf(err) != cause || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got %v, want cause %d and %q", err, cause, words)
	}
}

func holds(t *testing.T, d *Dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(d.path)
	if got := fmt.Sprint(entries); err != nil || got != want {
		t.Errorf("the directory holds %s (%v), want %s", got, err, want)
	}
}

func bulky() *Session {
	s := &Session{}
	for range 20_000 {
		s.Status = append(s.Status, Field{"k", rand.Text()})
	}
	return s
}

func TestSaveReplaceAndDelete(t *testing.T) {
	d := NewDir(filepath.Join(t.TempDir(), "state", "proffs"))
	must(t, d.Save("before", sample(t), false, 0))
	for path, want := range map[string]os.FileMode{d.path: 0o700, d.file("before"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	refused(t, d.Save("before", &Session{}, false, 0), refusal.Exists, "replace")
	first, err := d.Open("before", nil)
	must(t, err)
	if again, _ := d.Open("before", nil); again != first || describe(first) != version1Rows || sizeOf(d.cache.entries) == 0 {
		t.Error("the session changed, or was read twice")
	}
	must(t, d.Save("before", &Session{}, true, 0))
	if s, err := d.Open("before", nil); err != nil || len(s.Counters) != 0 {
		t.Errorf("after replace: %v, %v", s, err)
	}
	_, err = d.Open("befor", nil)
	refused(t, err, refusal.NotFound, "did you mean before")
	must(t, d.Delete("before"))
	refused(t, d.Delete("before"), refusal.NotFound)
	for _, name := range []string{"", ".", "..", "../x", "a/b", ".x", "a\nb", "\xff", strings.Repeat("n", 249)} {
		refused(t, d.Save(name, &Session{}, true, 0), refusal.Invalid)
		refused(t, d.Delete(name), refusal.Invalid)
	}
	holds(t, d, "[]")
}

func TestBadFilesAreRefusedByNameAndOthersOpen(t *testing.T) {
	d, good := NewDir(t.TempDir()), fileOf(t, sample(t))
	newer, flipped := slices.Clone(good), slices.Clone(good)
	newer[len(magic)]++
	flipped[40]++
	for name, file := range map[string][]byte{"good": good, "newer": newer, "flipped": flipped, "text": []byte("hello"), "huge": good} {
		must(t, os.WriteFile(d.file(name), file, 0o600))
	}
	must(t, os.Truncate(d.file("huge"), maxFileBytes+1))
	must(t, unix.Mkfifo(d.file("pipe"), 0o600))
	open := func(name string) error { _, err := d.Open(name, nil); return err }
	refused(t, open("newer"), refusal.Unsupported, "newer.proffs", "version 2")
	refused(t, open("flipped"), refusal.Corrupt, "flipped.proffs", "checksum")
	refused(t, open("text"), refusal.Corrupt, "text.proffs", "not a proffs session")
	refused(t, open("huge"), refusal.TooLarge, "huge.proffs")
	refused(t, open("pipe"), refusal.Corrupt, "pipe.proffs", "regular")
	must(t, open("good"))
	must(t, os.WriteFile(d.file("text"), good, 0o600))
	must(t, open("text"))
}

func TestTheDiskLimitHoldsAmongConcurrentSaves(t *testing.T) {
	d, s := NewDir(t.TempDir()), sample(t)
	limit := 2 * int64(len(fileOf(t, s)))
	var savers sync.WaitGroup
	for i := range 5 {
		savers.Go(func() {
			if err := NewDir(d.path).Save(fmt.Sprint("s", i), s, false, limit); err != nil {
				refused(t, err, refusal.NoSpace, "disk=")
			}
		})
	}
	savers.Wait()
	names, err := d.List()
	if err != nil || len(names) != 2 {
		t.Fatalf("saved %v, %v", names, err)
	}
	must(t, d.Save(names[0], s, true, limit))
}

func TestAFullDiskLeavesTheEarlierSessionWhole(t *testing.T) {
	need.Root(t)
	d := NewDir(t.TempDir())
	need.That(t, unix.Mount("tmpfs", d.path, "tmpfs", 0, "size=64k") == nil, "the privilege to mount a tmpfs")
	defer func() { must(t, unix.Unmount(d.path, unix.MNT_DETACH)) }()
	must(t, d.Save("s", sample(t), false, 0))
	refused(t, d.Save("s", bulky(), true, 0), refusal.NoSpace)
	holds(t, d, "[- s.proffs]")
	if s, err := d.Open("s", nil); err != nil || describe(s) != version1Rows {
		t.Errorf("the earlier session: %v", err)
	}
}

func TestAKilledSaveLeavesNoHalfSession(t *testing.T) {
	if path := os.Getenv("SAVE_FOREVER_IN"); path != "" {
		for s := bulky(); ; {
			must(t, NewDir(path).Save("s", s, true, 0))
		}
	}
	d := NewDir(t.TempDir())
	must(t, d.Save("s", bulky(), false, 0))
	saving := func() bool { _, err := os.Stat(filepath.Join(d.path, tempName)); return err == nil }
	for deadline := time.Now().Add(time.Minute); !saving(); {
		if time.Now().After(deadline) {
			t.Fatal("no save was caught midway")
		}
		saver := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		saver.Env = append(os.Environ(), "SAVE_FOREVER_IN="+d.path)
		must(t, saver.Start())
		for !saving() && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
		must(t, saver.Process.Kill())
		_ = saver.Wait() // reports the kill
	}
	if s, err := d.Open("s", nil); err != nil || len(s.Status) != 20_000 {
		t.Errorf("after the kill: %v", err)
	}
	_, err := d.List()
	must(t, err)
	holds(t, d, "[- s.proffs]")
}
