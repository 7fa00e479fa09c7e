package fusefs

import (
	"log/slog"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"

	"github.com/proffs/proffs/fs/internal/mountpoint"
	"github.com/proffs/proffs/fs/internal/tree"
	"github.com/proffs/proffs/fs/testdata/fake"
	"github.com/proffs/proffs/testdata/need"
)

func TestInodesAreForgottenButNotTheWorkingDirectory(t *testing.T) {
	need.Root(t)
	for name, forgetter := range map[string]func(dir string) func([]*fs.Inode){
		"as this kernel allows": forgetOn,
		"as before 6.18": func(dir string) func([]*fs.Inode) {
			return func([]*fs.Inode) {
				if err := mountpoint.DropUnused(dir); err != nil {
					t.Error(err)
				}
			}
		},
	} {
		const paths = 3 * maxInodes // each has two
		var (
			mu          sync.Mutex
			most, times int
		)
		dir := t.TempDir()
		files := tree.New(fake.Sessions{}, fake.Past{}, &tree.Daemon{Collector: fake.With(fake.Machine())})
		server, err := serve(files, dir, mountpoint.Subtype, slog.New(slog.DiscardHandler), func(all []*fs.Inode) {
			mu.Lock()
			defer mu.Unlock()
			most, times = max(most, len(all)), times+1
			forgetter(dir)(all)
		})
		if err != nil {
			t.Fatal(err)
		}
		const script = `cd -P $0/under/main && for i in $(seq $1); do test -e ../f$i/methods || exit; done && test $(env pwd -P) = $0/counters/default/under/main`
		output, err := exec.Command("sh", "-c", script, dir, strconv.Itoa(paths)).CombinedOutput()
		mu.Lock()
		if err != nil || times == 0 || most > paths {
			t.Errorf("%s: at most %d inodes in %d rounds; %v %s", name, most, times, err, output)
		}
		if err := server.Unmount(); err != nil {
			t.Error(err)
		}
		forgetter = func(string) func([]*fs.Inode) { return func([]*fs.Inode) {} }
		mu.Unlock()
	}
}
