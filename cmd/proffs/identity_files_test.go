package main

// Inputs on which a profiler can open the wrong file, or misread the right one.

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// withAndWithoutBuildIDs runs a test for both ways in which a file is identified.
func withAndWithoutBuildIDs(t *testing.T, test func(t *testing.T, build func(name string, flags ...string) string)) {
	for _, id := range []string{"sha1", "none"} {
		t.Run("build id "+id, func(t *testing.T) {
			test(t, func(name string, flags ...string) string {
				return buildC(t, "named.c", append(flags, "-DNAME="+name, "-Wl,--build-id="+id)...)
			})
		})
	}
}

func TestABinaryReplacedBeforeProfiling(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		program := build("old")
		workload := hold(t, program, "wait")
		Must(t, os.Rename(build("new"), program))
		m := MountOn(t, workload.PID)
		workload.finish()
		wantMostly(t, m.Rows("methods"), "old")
		wantNone(t, m.Rows("methods"), "new")
	})
}

func TestABinaryOverwrittenInPlaceBetweenRuns(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		methods := RunRows(t, 0, "--", "sh", "-c", `"$0"; cat "$1" >"$0"; "$0"; rm "$0"`, build("first"), build("second"))
		wantNear(t, methods, "first", TotalShare(methods, "first"), 50, 5)
		wantNear(t, methods, "second", TotalShare(methods, "second"), 50, 5)
	})
}

func TestAnUnlinkedLibrary(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		library := build("unlinked", "-shared", "-fPIC")
		session := RunSaved(t, 0, "--", buildC(t, "loader.c"), "-u", library)
		wantMostly(t, session.Rows("methods"), "unlinked")
		wantMostly(t, session.Rows("images"), library)
	})
}

func TestAProgramInAPrivateTmpfsWithADecoyOutside(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		methods := RunRows(t, 0, "--", "unshare", "--mount", "sh", "-ec",
			`mount -t tmpfs none "${1%/*}"; cp "$0" "$1"; exec "$1"`, build("inner"), build("decoy"))
		wantMostly(t, methods, "inner")
		wantNone(t, methods, "decoy")
	})
}

func TestOneBinaryFromTwoOverlays(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		dir := OpenDir(t)
		session := RunSaved(t, 0, "--", "unshare", "--mount", "sh", "-ec", `mount -t tmpfs none "$1"; cd "$1"
			for o in a b; do
				mkdir $o $o.upper $o.work
				mount -t overlay none -o "lowerdir=${0%/*},upperdir=$o.upper,workdir=$o.work" $o
				$o/named
			done`, build("layered"), dir)
		wantMostly(t, session.Rows("methods"), "layered")
		images := session.Rows("method/layered/images")
		wantNear(t, images, "the first mount", Share(images, dir+"/a/named"), 50, 5)
	})
}

func TestTwoBinariesWithOneInodeNumber(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		session := RunSaved(t, 0, "--", "unshare", "--mount", "sh", "-ec",
			`for p in "$1" "$2"; do mount -t tmpfs none "$0"; cp "$p" "$0/p"; stat -c inode=%i "$0/p"; "$0/p"; done`,
			OpenDir(t), build("first"), build("second"))
		if inodes := strings.Fields(session.Output); inodes[0] != inodes[1] {
			t.Fatalf("the two files should share an inode number: %s", session.Output)
		}
		methods := session.Rows("methods")
		wantNear(t, methods, "first", TotalShare(methods, "first"), 50, 5)
		wantNear(t, methods, "second", TotalShare(methods, "second"), 50, 5)
	})
}

func TestLibrariesThatTakeTurnsAtOneAddress(t *testing.T) {
	t.Parallel()
	withAndWithoutBuildIDs(t, func(t *testing.T, build func(string, ...string) string) {
		a, b := build("in_a", "-shared", "-fPIC", "-DMS=140"), build("in_b", "-shared", "-fPIC", "-DMS=60")
		session := RunSaved(t, 0, "--", buildC(t, "loader.c"), "-r", a, b)
		if addresses := strings.Fields(session.Output); addresses[0] != addresses[1] {
			t.Fatalf("the libraries should land at one address: %s", session.Output)
		}
		methods := session.Rows("methods")
		wantNear(t, methods, "in_a", TotalShare(methods, "in_a"), 70, 3)
		wantNear(t, methods, "in_b", TotalShare(methods, "in_b"), 30, 3)
	})
}

func TestAProgramLinkedWithLLD(t *testing.T) {
	t.Parallel()
	need.Program(t, "ld.lld")
	methods := RunRows(t, 0, "--", buildC(t, "adjacent.c", "-fuse-ld=lld"))
	wantMostly(t, methods, "spins")
	wantNone(t, methods, "before", "after")
}

func TestPLTStubs(t *testing.T) {
	t.Parallel()
	for _, linker := range []string{"bfd", "lld"} {
		t.Run(linker, func(t *testing.T) {
			library := buildC(t, "plt.c", "-DLIBRARY", "-shared", "-fPIC")
			session := RunSaved(t, 0, "--", buildC(t, "plt.c", "-fuse-ld="+linker, library))
			wantStacks(t, session.Read("method/empty@plt/stacks"), `^_start;.*;main;caller;empty@plt$`)
		})
	}
}

func TestTheVDSO(t *testing.T) {
	t.Parallel()
	session := RunSaved(t, 0, "--", buildC(t, "vdso.c"))
	if images := session.Rows("images"); Share(images, "[vdso]") < 30 {
		t.Errorf("want many samples in [vdso]\n%s", images)
	}
	wantStacks(t, session.Read("image/[vdso]/stacks"), `^_start;.*;main;caller;.*clock_gettime`)
}

func TestAStrippedGoProgramWithCgo(t *testing.T) {
	t.Parallel()
	session := RunSaved(t, 0, "--", BuildWorkload(t, "go", "native/gocgo", "-ldflags=-s -w -linkmode=external"))
	methods := session.Rows("image/gocgo/methods")
	wantNear(t, methods, "Go code", Share(methods, "main.inGo"), 50, 5)
	wantNear(t, methods, "the stripped C code", Share(methods, "[unknown]"), 50, 5)
	wantStacks(t, session.Read("method/main.inGo/stacks"), `^runtime.goexit;runtime.main;main.main;main.inGo$`)
}

func TestAStaticFunctionOfAStrippedLibrary(t *testing.T) {
	t.Parallel()
	library := buildC(t, "hidden.c", "-shared", "-fPIC", "-fno-toplevel-reorder", "-s")
	methods := RunRows(t, 0, "--report", "image/hidden/methods", "--", buildC(t, "loader.c"), library)
	wantMostly(t, methods, "[unknown]")
	if Share(methods, "work") > 1 || !slices.ContainsFunc(methods.Notes, func(note string) bool { return strings.Contains(note, "debug file") }) {
		t.Errorf("want nothing under the neighbour's name, and a note on debug files\n%s", methods)
	}
}

func TestAProgramStartedThroughTheLoader(t *testing.T) {
	t.Parallel()
	program := buildC(t, "named.c", "-DNAME=loaded")
	headers, err := exec.Command("readelf", "-p", ".interp", program).Output()
	Must(t, err)
	words := strings.Fields(string(headers))
	wantMostly(t, RunRows(t, 0, "--", words[len(words)-1], program), "loaded")
}

func TestDamagedBinaries(t *testing.T) {
	t.Parallel()
	// The kernel runs a program from its segments alone, so all that follows them can be spoilt.
	const sectionsFrom = 0x3100
	for label, damage := range map[string]func([]byte) []byte{
		"truncated": func(file []byte) []byte { return file[:sectionsFrom] },
		"overwritten": func(file []byte) []byte {
			return append(file[:sectionsFrom], slices.Repeat([]byte{0xee}, len(file)-sectionsFrom)...)
		},
	} {
		t.Run(label, func(t *testing.T) {
			program := buildC(t, "named.c", "-DNAME=spoilt")
			file, err := os.ReadFile(program)
			Must(t, err)
			Must(t, os.WriteFile(program, damage(file), 0))
			methods := RunRows(t, 0, "--", program)
			if top := methods.Top(); top.Method != "[unknown]" || top.Image != filepath.Base(program) || len(methods.Notes) == 0 {
				t.Errorf("want [unknown] in that image, and a note\n%s", methods)
			}
		})
	}
}
