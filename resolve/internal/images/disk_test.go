package images

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
)

// findCopy returns the image of a new copy of a program, which it has not loaded.
func findCopy(t *testing.T, c *Cache, program string) *Image {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	var stat syscall.Stat_t
	data, err := os.ReadFile(program)
	if err != nil || os.WriteFile(path, data, 0o755) != nil || syscall.Stat(path, &stat) != nil {
		t.Fatal("cannot copy", program, err)
	}
	return c.Find(elffile.Identity{FileID: elffile.FileID{Path: path, Device: stat.Dev, Inode: stat.Ino}, MappedAt: jit.Now()})
}

func TestTablesOnDiskAnswerAsThoseInMemoryDo(t *testing.T) {
	for _, program := range []string{"/bin/bash", "/proc/self/exe"} {
		load := func(room int) (*Cache, *Image) {
			c := newTestCache(io.Discard)
			t.Cleanup(c.Close)
			c.reader.SetRoom(room)
			im := findCopy(t, c, program)
			if site := c.Site(im, 0, &elffile.Mapper{}, Wait); im.Tables() == nil {
				t.Fatal(site.Place().Hint)
			}
			if err := os.Remove(im.Path()); err != nil {
				t.Fatal(err)
			}
			return c, im
		}
		_, inMemory := load(1 << 30)
		c, onDisk := load(0)
		evicting, moved := load(1 << 30)
		const budget = 32 << 10
		now := time.Now() // and so it stays in use
		for deadline := time.Now().Add(time.Minute); evicting.Evict(now, budget) > budget; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s still takes %+v", program, moved.Tables().Size())
			}
		}
		if size := onDisk.Tables().Size(); inMemory.Tables().OnDisk() || !moved.Tables().OnDisk() || size.Memory() > size.Disk/4 {
			t.Fatalf("%s takes %+v with room, and %+v without", program, inMemory.Tables().Size(), size)
		}

		code, named := inMemory.Tables().Segments[0], 0
		for offset := code.Off; offset < code.Off+code.Filesz; offset += code.Filesz / 1000 {
			want, wantSteps := inMemory.Tables().Describe("program", offset)
			for _, im := range []*Image{onDisk, moved} {
				if got, steps := im.Tables().Describe("program", offset); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(steps, wantSteps) {
					t.Fatalf("%s+%#x is %+v with %+v, want %+v with %+v", program, offset, got, steps, want, wantSteps)
				}
			}
			if !sites.Unnamed(want) {
				named++
			}
		}
		if named < 100 {
			t.Errorf("only %d addresses of %s have names", named, program)
		}

		at := func(mode WaitMode) *sites.Site { return c.Site(onDisk, code.Off+100, &elffile.Mapper{}, mode) }
		passed := at(InMemory)
		if hint := passed.Place().Hint; !sites.Unnamed(passed.Place()) || !strings.Contains(hint, "on disk") {
			t.Errorf("one who may neither wait nor fail gets %+v", passed.Place())
		}
		if first, read, again := at(NoWait), at(Suspend), at(NoWait); first != nil || read == nil || again != read || at(InMemory) != read {
			t.Errorf("a site on disk is %p to one who may not wait, then %p to a worker, and then %p", first, read, again)
		}
	}
}

func TestTablesThatFitNowhereComeOnceThereIsRoom(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	c := newTestCache(io.Discard)
	defer c.Close()
	im := findCopy(t, c, "/bin/bash")
	c.Evict(time.Now(), 0)
	refused := c.Site(im, 0, &elffile.Mapper{}, Wait)
	if hint := refused.Place().Hint; !strings.Contains(hint, missing) || !strings.Contains(hint, "raise the setting memory") {
		t.Errorf("the hint is %q", hint)
	}
	c.Evict(time.Now(), 1<<30)
	loading, _ := c.Retry(im, 0)
	if <-loading; im.Tables() == nil || strings.Contains(refused.Place().Hint, missing) {
		t.Errorf("with room, the hint is %q", refused.Place().Hint)
	}
}

func TestAnInstallHandsBackTheSitesThatCameLate(t *testing.T) {
	c := newTestCache(io.Discard)
	defer c.Close()
	im, read := c.Find(elffile.Identity{FileID: elffile.FileID{Path: "/program"}}), &tables.Tables{}
	im.unreadSite(0)
	var late *sites.Site
	var asked [][]uint64
	im.describeFor(read, func(described map[uint64]description) []uint64 {
		if len(asked) == 1 {
			late = im.unreadSite(1)
		}
		asked = append(asked, im.install(read, nil, described))
		return asked[len(asked)-1]
	})
	if fmt.Sprint(asked) != "[[0] [1] []]" || im.Tables() != read || strings.Contains(late.Place().Hint, "being read") {
		t.Errorf("it asked for %v", asked)
	}
}

func TestADebugFileThatFitsNowhereIsLeftOut(t *testing.T) {
	dir, source := t.TempDir(), new(bytes.Buffer)
	for i := range 25_000 {
		if i < 5000 {
			fmt.Fprintf(source, ".globl f%d\n", i)
		}
		fmt.Fprintf(source, ".type f%[1]d, @function\nf%[1]d: ret\n.size f%[1]d, .-f%[1]d\n", i)
	}
	build := exec.Command("sh", "-ec", `gcc -shared -nostdlib -x assembler - -o program; objcopy --only-keep-debug program program.debug
		objcopy --strip-all --add-gnu-debuglink=program.debug program`)
	build.Dir, build.Stdin = dir, source
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("TMPDIR", dir+"/missing")
	c := newTestCache(io.Discard)
	defer c.Close()
	im := findCopy(t, c, dir+"/program")
	// The mapper is nobody, who must be able to reach the debug file.
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Rename(dir+"/program.debug", im.Path()+".debug")); err != nil {
		t.Fatal(err)
	}
	c.reader.SetRoom(1 << 20)
	if site := c.Site(im, 0, &elffile.Mapper{}, Wait); im.Tables() == nil {
		t.Fatal(site.Place().Hint)
	}
	code := im.Tables().Segments[0]
	own, other := c.Site(im, code.Off, &elffile.Mapper{}, Wait).Place(), c.Site(im, code.Off+code.Filesz-1, &elffile.Mapper{}, Wait).Place()
	if sites.Unnamed(own) || !strings.Contains(other.Hint, "debug file that is not used") || !im.Status().LacksDebugFile(false) {
		t.Errorf("got %+v and %+v", own, other)
	}
}

func TestOnlyLargeTablesMoveToDiskForARest(t *testing.T) {
	c := newTestCache(io.Discard)
	t.Cleanup(c.Close)
	small, large := findCopy(t, c, "/bin/true"), findCopy(t, c, "/proc/self/exe")
	for _, im := range []*Image{small, large} {
		c.Site(im, 0, &elffile.Mapper{}, Wait)
	}
	now := time.Now()
	c.Evict(now, 1<<30)
	if c.SpillUnused(1, now); c.spilling.Load() || large.Tables().OnDisk() {
		t.Error("tables in use have moved")
	}
	c.SpillUnused(large.Tables().Size().Arrays, now.Add(recentUse))
	for deadline := time.Now().Add(time.Minute); c.spilling.Load() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if small.Tables().OnDisk() || large.Tables().Size().Arrays != 0 {
		t.Errorf("the small tables take %+v, and the large %+v", small.Tables().Size(), large.Tables().Size())
	}
}

func TestANeededSpillWarnsOnceThoughAnIdleOneFailedBefore(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var log bytes.Buffer
	c := newTestCache(&log)
	defer c.Close()
	im := findCopy(t, c, "/bin/bash")
	c.Site(im, 0, &elffile.Mapper{}, Wait)
	for i, step := range []struct {
		needed   bool
		warnings int
	}{{false, 0}, {true, 1}, {true, 1}} {
		for c.spill([]*tables.Tables{im.Tables()}, step.needed); c.spilling.Load(); {
			time.Sleep(time.Millisecond)
		}
		if strings.Count(log.String(), "stays in memory") != step.warnings {
			t.Errorf("after spill %d, the log is %q", i, &log)
		}
	}
}
