package textcopy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/space"
)

// gone is an id that no process has.
const gone = 1 << 30

func TestOneReadingGivesTheSurroundingsOfEveryCopy(t *testing.T) {
	page, pid, dir := os.Getpagesize(), jit.PID(os.Getpid()), t.TempDir()
	arena, err := unix.Mmap(-1, 0, 7*page, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(arena) //nolint:errcheck // it was mapped above
	for at, name := range map[int]string{0: "a", 4: "b", 6: "c"} {
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if _, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&arena[at*page]), uintptr(page), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Mprotect(arena[3*page:4*page], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	cases := []struct {
		from, to int
		files    []string
		writable bool
	}{{1, 2, []string{"a", "b"}, false}, {2, 4, []string{"a", "b"}, true}, {5, 6, []string{"b", "c"}, false}}
	var in space.Space
	address := func(at int) uint64 { return uint64(uintptr(unsafe.Pointer(&arena[at*page]))) }
	for _, c := range cases {
		in = in.With(space.Mapping{Start: address(c.from), End: address(c.to), Copy: new(space.Copy)})
	}

	thread := pid // only the first call can read /proc
	for _, c := range cases {
		around, err := surroundings(pid, thread, in, in.Find(address(c.from)))
		if thread = gone; err != nil {
			t.Fatal(err)
		}
		var files []string
		for _, file := range around.Files {
			files = append(files, filepath.Base(file.Path))
		}
		if !slices.Equal(files, c.files) || around.Writable != c.writable {
			t.Errorf("the pages %d to %d have %+v", c.from, c.to, around)
		}
	}
	if around, err := surroundings(pid, gone, in, in.Find(address(5))); err == nil {
		t.Errorf("a second try got the old answer, %+v", around)
	}
}

func TestAReadingOfAnotherProgramIsNotShared(t *testing.T) {
	sampled, other := space.Mapping{Start: 0x1000, End: 0x2000, Copy: new(space.Copy)}, space.Mapping{Start: 0x3000, End: 0x4000, Copy: new(space.Copy)}
	pid := jit.PID(os.Getpid())
	if _, err := surroundings(pid, pid, space.Space{}.With(sampled).With(other), &sampled); err != nil || other.Copy.Around != nil {
		t.Errorf("a process that has neither copy gave the other %+v, and %v", other.Copy.Around, err)
	}
}

func TestAnExitedProcessLeavesACopyToItsForks(t *testing.T) {
	anon := space.Mapping{Start: 0x1000, End: 0x2000, Copy: &space.Copy{Around: new(space.Surroundings)}}
	if of, err := new(Finder).find(space.Space{}.With(anon), &anon, elffile.Mapper{PID: gone}); err == nil {
		t.Errorf("it decided on %+v", of)
	}
}
