package fs

import (
	"os"
	"os/exec"
	"testing"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/testdata/fake"
	"github.com/proffs/proffs/testdata/need"
)

// asNobody runs the calling test again as an ordinary user, in a mount namespace with a FUSE device of its own.
const asNobody = `set -e
mount -t tmpfs -o mode=1777 test "$1"
mknod -m "$2" "$1/fuse" c 10 229
mount --bind "$1/fuse" /dev/fuse
cp "$3" "$1/test"
cd "$1"
TMPDIR=$1 exec setpriv --reuid 65534 --regid 65534 --clear-groups ./test -test.v -test.run "^$4\$"`

// becameNobody is true in the second run. In the first it waits for that, and passes on its failure.
func becameNobody(t *testing.T, deviceMode string) bool {
	t.Helper()
	const marker = "PROFFS_TEST_AS_NOBODY"
	if os.Getenv(marker) != "" {
		return true
	}
	dir := openDir(t)
	need.Program(t, "fusermount3")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-c", asNobody, "sh", dir, deviceMode, self, t.Name())
	cmd.Env = append(os.Environ(), marker+"=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	return false
}

func TestAUserMountsThroughFusermount(t *testing.T) {
	if !becameNobody(t, "666") {
		return
	}
	c := fake.With(fake.Machine())
	readOnly := t.TempDir()
	if err := os.Chmod(readOnly, 0o555); err != nil {
		t.Fatal(err)
	}
	_, err := fakeTree(t, c).Mount(readOnly)
	wantRefusal(t, err, refusal.Denied, "a directory that you own")

	m := mountOn(t, fakeTree(t, c), t.TempDir())
	m.expect(`cat samples; printf sttart | tee ctl 2>&1 >/dev/null; grep -c "mean start" error`, "100\ntee: ctl: Invalid argument\n1\n")
	enter(t, m)
	if err := m.Unmount(); err != nil || mountsOn(t, m.dir) != "" {
		t.Errorf("unmounting: %v, leaving %q", err, mountsOn(t, m.dir))
	}
}

func TestAUserIsToldOfTheDevice(t *testing.T) {
	if !becameNobody(t, "600") {
		return
	}
	_, err := fakeTree(t, fake.With(fake.Empty())).Mount(t.TempDir())
	wantRefusal(t, err, refusal.Denied, "/dev/fuse")
}
