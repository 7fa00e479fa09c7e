package images

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// The unwinder reads instructions to prove a return address, and to leave code that has no table.
func TestTheCodeOfAFileInsideAnotherIsRead(t *testing.T) {
	c := newTestCache(io.Discard)
	defer c.Close()
	program, err := os.ReadFile("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	text := parsed.Section(".text")
	returnAddresses := func(start uint64) (found []uint64) {
		path := filepath.Join(t.TempDir(), "sh")
		var stat syscall.Stat_t
		if err := os.WriteFile(path, append(make([]byte, start), program...), 0o755); err != nil || syscall.Stat(path, &stat) != nil {
			t.Fatal(err)
		}
		id := elffile.FileID{Path: path, Device: stat.Dev, Inode: stat.Ino, Offset: start + text.Offset}
		im := c.Find(elffile.Identity{FileID: id, MappedAt: jit.Now()})
		if site := c.Site(im, id.Offset, &elffile.Mapper{}, Wait); im.Tables() == nil {
			t.Fatal(site.Place().Hint)
		}
		for pc := text.Addr; pc < text.Addr+1000; pc++ {
			shape, err := im.Tables().Shapes.Read(steps.Shape{}, pc, steps.Call, func() (*elffile.File, error) { return im.Open(elffile.Mapper{}) })
			if err != nil {
				t.Fatal(err)
			}
			if shape.Callee != nil {
				found = append(found, pc)
			}
		}
		return found
	}
	if alone, inside := returnAddresses(0), returnAddresses(1<<16); len(alone) == 0 || !slices.Equal(alone, inside) {
		t.Errorf("the file has %d calls, and inside another %d", len(alone), len(inside))
	}
}
