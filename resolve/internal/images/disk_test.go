package images

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/sites"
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
		if first, read, again := at(NoWait), at(Suspend), at(NoWait); first != nil || read == nil || again != read {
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
