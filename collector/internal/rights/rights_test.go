package rights

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/testdata/need"
)

const sampleStatus = "Name:\tGroups: 1\nUid:\t5\t5\t5\t1000\nGroups:\t27 100 \n"

func TestParseGroups(t *testing.T) {
	if got := parseGroups(sampleStatus, 1000); !slices.Equal(got, []int{27, 100}) {
		t.Errorf("got %v", got)
	}
	if got := parseGroups(sampleStatus, 5); got != nil {
		t.Errorf("another user's process lent the groups %v", got)
	}
}

func FuzzParseGroups(f *testing.F) {
	f.Add(sampleStatus, uint32(1000))
	f.Fuzz(func(t *testing.T, status string, uid uint32) {
		if parseGroups(status, uid) != nil && !strings.Contains(status, fmt.Sprint(uid)) {
			t.Error("groups came from a status that does not name the user")
		}
	})
}

func TestOpenWithAUsersRights(t *testing.T) {
	need.Root(t)
	dir, err := os.MkdirTemp("", "proffs-") //nolint:usetesting // TempDir's parent is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := errors.Join(
		os.Chmod(dir, 0o755), os.Mkdir(dir+"/closed", 0o700), unix.Mkfifo(dir+"/fifo", 0o666), os.Symlink("roots", dir+"/link"),
		os.WriteFile(dir+"/closed/file", nil, 0o644), os.WriteFile(dir+"/roots", nil, 0o600),
		os.WriteFile(dir+"/groups", nil, 0o640), os.Chown(dir+"/groups", 0, 61002),
	); err != nil {
		t.Fatal(err)
	}
	held, err := os.Open(dir + "/closed/file")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()

	const opens = refusal.Failed // which is CauseOf(nil)
	root, user, member := User{}, User{uid: 61001, gid: 61001}, User{61001, 61001, []int{61002}}
	var all sync.WaitGroup
	for _, c := range []struct {
		by   User
		path string
		want refusal.Cause
	}{
		{root, dir + "/roots", opens}, {member, dir + "/groups", opens},
		{user, dir + "/groups", refusal.Denied}, {user, dir + "/roots", refusal.Denied}, {user, dir + "/link", refusal.Denied},
		{user, dir + "/closed/file", refusal.Denied}, {user, dir + "/closed/absent", refusal.Denied},
		{user, fmt.Sprint("/proc/self/fd/", held.Fd()), refusal.Denied},
		{user, dir + "/absent", refusal.NotFound},
		{root, dir + "/fifo", refusal.Invalid}, {root, dir, refusal.Invalid}, {root, "/proc/self/maps", refusal.Invalid},
	} {
		all.Go(func() { // together and often, so that rights left on a thread would show
			for range 50 {
				file, err := c.by.Open(c.path)
				if err == nil {
					file.Close()
				}
				if refusal.CauseOf(err) != c.want || (err == nil) != (c.want == opens) {
					t.Errorf("%s as %v: got %v, want the cause %d", c.path, c.by, err, c.want)
					return
				}
			}
		})
	}
	all.Wait()
}
