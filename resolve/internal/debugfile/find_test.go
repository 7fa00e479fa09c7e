package debugfile

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/testdata/need"
)

// shell runs a script in a new directory, which it returns. "put FROM TO" copies
// a file and makes its directory.
func shell(t testing.TB, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `PATH=$PATH:/usr/bin:/bin; put() { mkdir -p "$(dirname "$2")"; cp "$1" "$2"; }; `+script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return cmd.Dir
}

// programs builds stripped programs in id/ (with a build id) and crc/ (without),
// each with its right debug file and the wrong one of another build.
func programs(t testing.TB) string {
	t.Helper()
	need.Programs(t, "gcc", "objcopy")
	source, err := filepath.Abs("testdata/prog.c")
	if err != nil {
		t.Fatal(err)
	}
	return shell(t, `
		make() {
			mkdir $1; cd $1
			gcc -g -DNAME=theirs -Wl,--build-id=$3 "$SOURCE" -o prog; objcopy --only-keep-debug prog wrong
			gcc -g -DNAME=ours -Wl,--build-id=$2 "$SOURCE" -o prog; objcopy --only-keep-debug prog right
			cp right prog.debug; objcopy -S --add-gnu-debuglink=prog.debug prog; cd ..
		}
		twin() { gcc -g -Wl,--build-id=0xabcdef0123456789 "$SOURCE" -o twin "$@"; objcopy --only-keep-debug twin; }
		twin -DNAME=ours -O2; mv twin optimized; twin -DNAME=mine; mv twin renamed
		make id 0xabcdef0123456789 0x1111111111111111; make crc none none`, "SOURCE="+source)
}

func TestFind(t *testing.T) {
	built := programs(t)
	const byID = "/.build-id/ab/cdef0123456789.debug"
	for _, c := range []struct {
		name, kind, script string
		found              bool
	}{
		{"nothing", "id", "", false},
		{"build id in the root", "id", "put $B/right root/usr/lib/debug" + byID, true},
		{"build id in our debug_dirs", "id", "put $B/right dirs" + byID, true},
		{"another build", "id", "put $B/wrong dirs" + byID + "; put $B/wrong root/usr/bin/prog.debug", false},
		{"another build, then the right one", "id", "put $B/wrong root/usr/lib/debug" + byID + "; put $B/right dirs" + byID, true},
		{"other code with its build id", "id", "put $B/../optimized dirs" + byID, false},
		{"other names with its build id, and the link", "id", "put $B/../renamed dirs" + byID + "; put $B/right root/usr/bin/prog.debug", true},
		{"the stripped program itself", "id", "put $B/prog dirs" + byID, false},
		{"truncated", "id", "head -c 900 $B/right >cut; put cut dirs" + byID, false},
		{"link beside it", "crc", "put $B/right root/usr/bin/prog.debug", true},
		{"link in .debug", "crc", "put $B/right root/usr/bin/.debug/prog.debug", true},
		{"link under the system's", "crc", "put $B/right root/usr/lib/debug/usr/bin/prog.debug", true},
		{"link without /usr", "crc", "put $B/right root/usr/lib/debug/bin/prog.debug", true},
		{"link in debug_dirs", "id", "put $B/right dirs/prog.debug", true},
		{"wrong checksum", "crc", "put $B/wrong root/usr/bin/prog.debug", false},
		{"FIFO, then the right one", "crc", "mkfifo root/usr/bin/prog.debug; put $B/right dirs/prog.debug", true},
		{"symlink inside the root", "crc", "put $B/right root/store/x; ln -s /store/x root/usr/bin/prog.debug", true},
		{"symlink out of the root", "crc", "ln -s $B/right root/usr/bin/prog.debug", false},
		{"climbing out of the root", "crc", "put $B/right x; ln -s ../../../x root/usr/bin/prog.debug", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			from := filepath.Join(built, c.kind)
			dir := shell(t, "mkdir -p root/usr/bin; "+c.script, "B="+from)
			f, err := elf.Open(filepath.Join(from, "prog"))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			file, found := Finder{Dirs: []string{dir + "/dirs"}}.Find(TargetOf(f), "/usr/bin/prog", accessOf(foreign.User{}, dir+"/root"))
			if found != c.found {
				t.Fatalf("found = %v", found)
			}
			if found {
				defer file.Close()
				got, _ := io.ReadAll(file)
				if want, err := os.ReadFile(filepath.Join(from, "right")); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s is not the right file (%v)", file.Name(), err)
				}
			}
		})
	}
}

// Fedora's packages have both names for one file, which may be gigabytes, and is looked for at each pass for lines.
func TestOneFileUnderTwoNamesIsNotReadWhole(t *testing.T) {
	const size = 8 << 20
	dir := shell(t, `put $B/right dirs/prog.debug; truncate -s $SIZE dirs/prog.debug
		mkdir -p dirs/.build-id/ab; ln -s ../../prog.debug dirs/.build-id/ab/cdef0123456789.debug; cp $B/prog .`,
		"B="+filepath.Join(programs(t), "id"), "SIZE="+strconv.Itoa(size))
	f, err := elf.Open(dir + "/prog")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	bytesRead := func() int {
		counts, err := os.ReadFile("/proc/self/io")
		if err != nil {
			t.Fatal(err)
		}
		n, _ := strconv.Atoi(strings.Fields(string(counts))[1])
		return n
	}
	before := bytesRead()
	file, found := Finder{Dirs: []string{dir + "/dirs"}}.Find(TargetOf(f), "/usr/bin/prog", Access{System: os.Open})
	defer file.Close()
	if read := bytesRead() - before; !found || read >= size {
		t.Errorf("found = %v, after %d bytes", found, read)
	}
}

func TestFitsComparesWhatBothFilesHave(t *testing.T) {
	need.Programs(t, "gcc", "objcopy")
	dir := shell(t, `
		build() { echo "int $2(void) { return $3; } int main(void) { return $2(); }" | gcc -xc -o $1 -; }
		build program ours 1; build renamed mine 1; build patched ours 2
		objcopy --only-keep-debug program right; objcopy --only-keep-debug renamed`)
	open := func(name string) *elf.File {
		f, err := elf.Open(dir + "/" + name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	for name, want := range map[string]bool{"program": true, "right": true, "renamed": false, "patched": false} {
		if got := TargetOf(open("program")).Fits(open(name)); got != want {
			t.Errorf("%s fits: %v", name, got)
		}
	}
}

func accessOf(user foreign.User, root string) Access {
	return Access{
		Inside:  func(path string) (*os.File, error) { return OpenAs(user, root, path) },
		Outside: func(path string) (*os.File, error) { return OpenAs(user, "", path) },
		System:  func(path string) (*os.File, error) { return OpenAs(user, "", path) },
		Owner:   uint32(os.Geteuid()),
	}
}

func TestAProcessesRootLendsNoClosedFile(t *testing.T) {
	need.Root(t)
	from := filepath.Join(programs(t), "id")
	f, err := elf.Open(filepath.Join(from, "prog"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	user := foreign.User{UID: 61001, GID: 61001, Groups: []int{61002}}
	for script, want := range map[string]bool{
		"true":                                  true,
		"chmod 600 $D/prog.debug":               false,
		"chmod 700 $D":                          false,
		"chmod 750 $D; chgrp 61002 $D":          true,
		"chown 61001 $D/prog.debug":             false, // the program is root's
		"mkdir -m 700 dirs; mv $D/prog.* dirs/": false,
	} {
		dir := shell(t, "umask 22; put $B/right $D/prog.debug; chmod 644 $D/*; "+script, "B="+from, "D=root/usr/lib/debug")
		file, found := Finder{Dirs: []string{dir + "/dirs"}}.Find(TargetOf(f), "/usr/bin/prog", accessOf(user, dir+"/root"))
		if found {
			file.Close()
		}
		if found != want {
			t.Errorf("after %q, found = %v", script, found)
		}
	}
}

func TestANamedFileCountsAsTheSystemsOnlyWithinOurDirectories(t *testing.T) {
	dir := shell(t, "put $B/right dirs/alt; put $B/right dirs2/alt", "B="+filepath.Join(programs(t), "id"))
	for path, want := range map[string]bool{"/dirs/alt": true, "/dirs2/alt": false, "/dirs/../dirs2/alt": false} {
		file, found := Finder{Dirs: []string{dir + "/dirs/"}}.FindNamed(dir+path, Access{System: os.Open}, func(*elf.File) bool { return true })
		if found {
			file.Close()
		}
		if found != want {
			t.Errorf("%s: found = %v", path, found)
		}
	}
}

func TestOpenRegular(t *testing.T) {
	dir := shell(t, "echo text >file; echo text >deleted; mkfifo fifo; ln -s loop loop")
	held, err := os.Open(dir + "/deleted")
	if err != nil || os.Remove(held.Name()) != nil {
		t.Fatal(err)
	}
	defer held.Close()
	magic := "/proc/self/fd/" + strconv.Itoa(int(held.Fd()))
	for _, c := range [][2]string{{"", dir + "/file"}, {dir, "/../file"}, {"/proc/self/root", dir + "/file"}, {"", magic}} {
		file, err := OpenRegular(c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(file); string(got) != "text\n" {
			t.Errorf("%q holds %q, %v", c, got, err)
		}
		file.Close()
	}
	for c, want := range map[[2]string]error{
		{"", dir + "/fifo"}: foreign.ErrNotRegular, {dir, "/fifo"}: foreign.ErrNotRegular, {"", dir}: foreign.ErrNotRegular,
		{"", "/dev/null"}: foreign.ErrNotRegular, {"", "/proc/self/status"}: foreign.ErrNotRegular,
		{dir, "/absent"}: fs.ErrNotExist, {dir, "/loop"}: syscall.ELOOP, {"/", magic}: syscall.ELOOP,
	} {
		if _, err := OpenRegular(c[0], c[1]); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", c, err, want)
		}
	}
}

func FuzzDebugLink(f *testing.F) {
	program, err := os.ReadFile(filepath.Join(programs(f), "id", "prog"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(program)
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := symtab.Open(bytes.NewReader(data)); err == nil {
			TargetOf(file).Fits(file)
			if name, _ := debugLink(file); strings.ContainsAny(name, "/\x00") {
				t.Errorf("the link %q is not a plain name", name)
			}
		}
	})
}
