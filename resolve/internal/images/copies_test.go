package images

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/tables"
)

func TestOnlyTrueCopiesShareTables(t *testing.T) {
	c := newTestCache(io.Discard)
	defer c.Close()
	program, err := os.ReadFile("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	load := func() *tables.Tables {
		path := filepath.Join(t.TempDir(), "sh")
		var stat syscall.Stat_t
		if err := os.WriteFile(path, program, 0o755); err != nil || syscall.Stat(path, &stat) != nil {
			t.Fatal(err)
		}
		im := c.Find(elffile.Identity{FileID: elffile.FileID{Path: path, Device: stat.Dev, Inode: stat.Ino}, MappedAt: jit.Now()})
		if site := c.Site(im, 0, &elffile.Mapper{}, Wait); im.Tables() == nil {
			t.Fatal(site.Place().Hint)
		}
		return im.Tables()
	}
	first, copied := load(), load()
	code := first.Segments[0]
	program[code.Off+code.Filesz/2] ^= 1
	if patched := load(); copied != first || patched == first || patched.Content.Digest.Agrees(first.Content.Digest) {
		t.Errorf("the tables are %p, a copy's %p, and with one bit changed %p", first, copied, patched)
	}
}
