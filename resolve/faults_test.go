package resolve

import (
	"bytes"
	"debug/elf"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/cfi"
)

func TestAPanicInATableCostsThatFile(t *testing.T) {
	var log bytes.Buffer
	r := New(Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
	defer r.Close()
	p := r.NewProcess(1, 0)
	file, err := elf.Open("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	loaded := func(path string, start uint64) *cfi.Table {
		unwind, err := cfi.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		p.Map(Mapping{Start: start, End: start + 0x1000, Path: path, BuildID: "ab"}, 0)
		p.space.find(start).image.tables = &tables{segments: []elf.ProgHeader{{Vaddr: file.Entry, Filesz: 0x1000}}, unwind: unwind}
		return unwind
	}
	loaded("/sound", 0x2000)
	// No input is known to make a lookup panic, so this takes away the map that it writes to, with its lock held.
	rules := reflect.ValueOf(loaded("/broken", 0x1000)).Elem().FieldByName("rules")
	reflect.NewAt(rules.Type(), rules.Addr().UnsafePointer()).Elem().SetZero()

	for _, ip := range []uint64{0x1000, 0x1004, 0x2000, 0x1000} {
		var stack Stack
		if !p.Resolve(&Sample{IP: ip}, &stack) {
			t.Fatalf("%#x was not resolved", ip)
		}
		place := stack.Sites[0].Place()
		if blamed := strings.Contains(place.Hint, "a fault in proffs"); blamed != (place.Image == "/broken") {
			t.Errorf("%#x is %+v", ip, place)
		}
	}
	p.space.find(0x1000).image.tables.bytes() // which takes that lock
	if strings.Count(log.String(), "internal error") != 1 || !strings.Contains(log.String(), "in=/broken") {
		t.Errorf("want the file named once in the log:\n%s", &log)
	}
}

func TestAPanicInOneFinishedJobSparesTheRest(t *testing.T) {
	r := New(Config{Log: slog.New(slog.DiscardHandler)})
	defer r.Close()
	delivered := false
	r.post(func() { panic("broken") })
	r.post(func() { delivered = true })
	if r.Deliver(); !delivered {
		t.Error("the second job was not delivered")
	}
}
