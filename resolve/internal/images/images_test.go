package images

import (
	"bytes"
	"debug/elf"
	"io"
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/tables"
)

func newTestCache(log io.Writer) *Cache {
	return NewCache(sites.NewRegistry(nil, nil), tables.NewReader(debuginfo.Locator{}), slog.New(slog.NewTextHandler(log, nil)))
}

func TestEvictionFreesTheTablesThatADebugFileReplaced(t *testing.T) {
	c := newTestCache(io.Discard)
	im, stripped := c.Find(elffile.Identity{FileID: elffile.FileID{Path: "/program"}}), &tables.Tables{}
	first := weak.Make(stripped)
	c.loaded.settle(im, stripped)
	c.Install(im, &tables.Tables{HasDebugFile: true})
	c.Evict(time.Now(), 0)
	if runtime.GC(); first.Value() != nil {
		t.Error("the first tables are still held")
	}
	runtime.KeepAlive(c)
}

// A search for a debug file can end after its image has been evicted, and then linked to another.
func TestLateTablesReplaceALink(t *testing.T) {
	c := newTestCache(io.Discard)
	defer c.Close()
	id, shared := elffile.Identity{FileID: elffile.FileID{Path: "/program"}}, &tables.Tables{}
	first, im := c.Find(id), c.Find(id)
	c.loaded.settle(first, shared)
	c.loaded.settle(im, shared)
	c.Install(im, &tables.Tables{HasDebugFile: true})
	unload(first)
	found := make(chan *sites.Site, 1)
	go func() { found <- c.Site(im, 0, &elffile.Mapper{}, NoWait) }()
	select {
	case site := <-found:
		if site == nil {
			t.Error("the image has no site")
		}
	case <-time.After(10 * time.Second):
		t.Fatal("the lookup does not end")
	}
}

func TestEvictionSparesSmallImagesThatAwaitLines(t *testing.T) {
	const budget = 1000 * sites.Bytes
	for _, idle := range []time.Duration{0, time.Minute} {
		c, now := newTestCache(io.Discard), time.Now()
		add := func(count uint64, lastUsed time.Time) *Image {
			im := &Image{tables: &tables.Tables{DWARF: tables.OwnDWARF}, lastUsed: lastUsed}
			for offset := range count {
				im.remember(offset, c.registry.New(&sites.Place{Frames: []sites.Frame{{Method: "f"}}}, steps.Steps{}))
			}
			c.loaded.add(im)
			return im
		}
		small, large := add(10, now.Add(-idle-time.Second)), add(2000, now.Add(-idle))
		if held := c.Evict(now, budget); held > budget || len(small.withoutLines) != 10 || large.sites.Len() != 0 {
			t.Errorf("idle for %v: %d bytes are held, for %d and %d sites", idle, held, len(small.withoutLines), large.sites.Len())
		}
	}
}

func TestAPanicInATableCostsThatFile(t *testing.T) {
	var log bytes.Buffer
	c := newTestCache(&log)
	file, err := elf.Open("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	loaded := func(path string) *Image {
		table, err := cfi.Load(arch.Host, file)
		if err != nil {
			t.Fatal(err)
		}
		im := c.Find(elffile.Identity{FileID: elffile.FileID{Path: path}})
		c.Install(im, &tables.Tables{Segments: []elf.ProgHeader{{Vaddr: file.Entry, Filesz: 0x1000}}, Arch: arch.Host, Unwind: table})
		return im
	}
	sound, broken := loaded("/sound"), loaded("/broken")
	// No input is known to make a lookup panic, so this takes away the map that it writes to, with its lock held.
	rules := reflect.ValueOf(broken.tables.Unwind).Elem().FieldByName("rules")
	reflect.NewAt(rules.Type(), rules.Addr().UnsafePointer()).Elem().SetZero()

	for _, at := range []struct {
		image  *Image
		offset uint64
	}{{broken, 0}, {broken, 4}, {sound, 0}, {broken, 0}} {
		place := c.Site(at.image, at.offset, &elffile.Mapper{}, NoWait).Place()
		if blamed := strings.Contains(place.Hint, "a fault in proffs"); blamed != (at.image == broken) {
			t.Errorf("%s+%d is %+v", at.image.Path(), at.offset, place)
		}
	}
	broken.tables.Size() // which takes that lock
	if strings.Count(log.String(), "internal error") != 1 || !strings.Contains(log.String(), "in=/broken") {
		t.Errorf("want the file named once in the log:\n%s", &log)
	}
}
