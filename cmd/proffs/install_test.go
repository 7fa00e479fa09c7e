package main

// Installing proffs from a clone, or from the packages that the clone builds. The scripts are in
// packaging/testdata, and each runs on a machine of its own, which machine.sh describes.

import (
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// cloneScript commits the checkout $1 as it is, which needs no right to its repository, and clones that to $2. The
// clone borrows nfpm if `make test` has built it. The first build starts from an empty module cache, as on a new
// machine, and downloads from ours.
const cloneScript = `
export GIT_CONFIG_GLOBAL=/dev/null
git init -q
git --work-tree="$1" add .
git -c user.name=test -c user.email=test@localhost commit -qm test
git clone -q "file://$PWD" "$2"
if [ -d "$1/.tools" ]; then cp -rs "$1/.tools" "$2"; fi
GOPROXY="file://$(go env GOMODCACHE)/cache/download" GOMODCACHE="$PWD/modules" GOFLAGS=-modcacherw \
	make -C "$2" install DESTDIR="$PWD/stage"
make -C "$2" package
`

// TestInstalled takes its commands from docs/install.md.
func TestInstalled(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Programs(t, "git", "make", "dpkg", "rpm", "file", "man", "zsh", "fish", "systemd-analyze", "setpriv", "ip")
	given := OpenDir(t)
	checkout, err := filepath.Abs("../..")
	Must(t, err)
	clone := exec.Command("sh", "-ec", cloneScript, "clone", checkout, given+"/clone")
	clone.Dir = OpenDir(t)
	if output, err := clone.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	giveWorkloads(t, given)

	t.Run("notices", func(t *testing.T) { wantNotices(t, given+"/clone/bin") })
	for _, script := range []string{"capabilities", "boot", "contents", "deb", "rpm", "tar", "clone"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			onNewMachine(t, given, script+".sh")
		})
	}
}

func giveWorkloads(t *testing.T, given string) {
	StartChild(t, exec.Command("install", "-D", "-t", given+"/bin",
		BuildWorkload(t, "gcc", "../script/lib/burn.c", "-O2"),
		buildToyJIT(t),
	)).Wait()
	// A program is known by its build id, so each check that one can be named needs a program that is new.
	for i, name := range []string{"closed", "replaced", "boxed"} {
		program := BuildWorkload(t, "gcc", "../script/lib/burn.c", "-O2", fmt.Sprintf("-Wl,--build-id=0x%040x", i+1))
		StartChild(t, exec.Command("install", program, given+"/bin/"+name)).Wait()
	}
	Must(t, os.CopyFS(given+"/classes", os.DirFS(JavaClasses(t))))
}

// wantNotices holds the copyright file against the binary's own record of what was linked.
func wantNotices(t *testing.T, dir string) {
	info, err := buildinfo.ReadFile(dir + "/proffs")
	Must(t, err)
	notices, err := os.ReadFile(dir + "/copyright")
	Must(t, err)
	wanted := []string{"the proffs authors", "The Go Authors", "/zstd/internal/xxhash/LICENSE.txt", "/NOTICE"}
	for _, module := range info.Deps {
		wanted = append(wanted, "== "+module.Path+"@"+module.Version+"/")
	}
	for _, text := range wanted {
		if !strings.Contains(string(notices), text) {
			t.Errorf("the copyright file lacks %q", text)
		}
	}
}

func onNewMachine(t *testing.T, given, script string) {
	Must(t, os.MkdirAll(given+"/layers", 0o755))
	cgroup := newCgroup(t)
	t.Cleanup(func() { removeCgroupsBelow(cgroup) })
	dir, err := os.Open(cgroup.dir)
	Must(t, err)
	defer dir.Close()
	cmd := inNamespaces(t, "setsid", "--wait", "unshare", "--net", "--uts", "--ipc", "--cgroup", "bash", "packaging/testdata/machine.sh", given, script)
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	Must(t, err)
}

// removeCgroupsBelow removes those that systemd leaves.
func removeCgroupsBelow(top testCgroup) {
	var dirs []string
	Must(top.t, filepath.WalkDir(top.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	}))
	for _, dir := range slices.Backward(dirs[1:]) {
		testCgroup{dir: dir, t: top.t}.remove()
	}
}
