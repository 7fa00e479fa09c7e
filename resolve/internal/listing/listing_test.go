package listing

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

type plainOpener struct{}

func (plainOpener) Open(path string) (*os.File, error) { return os.Open(path) }

func (plainOpener) OpenThrough(int32, string, string) (*os.File, error) {
	return nil, errors.ErrUnsupported
}

func TestADownloadedDebugFileLeadsToItsDwzFile(t *testing.T) {
	need.Programs(t, "gcc", "objcopy", "dwz")
	const id = "c1a1000000000000000000000000000000000001"
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `
		printf '#include <stdio.h>\nint main(void) { return fileno(stdin); }\n' >main.c
		gcc -g -Wl,--build-id=0x$0 main.c -o program; cp program other; dwz -m "$PWD/common" program other
		mkdir -p server/buildid/$0; objcopy --only-keep-debug program server/buildid/$0/debuginfo; objcopy -S program`, id)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("DEBUGINFOD_URLS", "file://"+dir+"/server")
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir+"/cache")

	l := Lister{Opener: plainOpener{}, Fetch: true}.Open(Build{Image: dir + "/program", ID: id})
	defer l.Close()
	debug := l.debugFile(t.Context())
	if debug == nil {
		t.Fatal(l.missing, l.serversFailed)
	}
	options, release := l.locator.LookupOptions(debug, l.path, nil)
	defer release()
	if options.Alt == nil {
		t.Error("the dwz file was not opened")
	}
}
