package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/testdata/fakesampler"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/testdata/need"
)

// slowDir has no files, and takes its time to say so.
type slowDir struct {
	fs.Inode
	wait func(name string)
}

func (d *slowDir) Lookup(_ context.Context, name string, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	d.wait(name)
	return nil, syscall.ENOENT
}

func mountSlow(t *testing.T, wait func(name string)) string {
	dir := t.TempDir()
	server := must(fs.Mount(dir, &slowDir{wait: wait}, &fs.Options{MountOptions: fuse.MountOptions{DirectMount: true}}))
	t.Cleanup(func() {
		must(0, syscall.Unmount(dir, syscall.MNT_DETACH))
		server.Wait()
	})
	return dir
}

// One process's file never answers. Another's files each answer well within the timeout, but together take longer.
func TestAReadThatTimesOutExpiresOnlyTheStuckProcess(t *testing.T) {
	need.Root(t)
	const timeout, files = 2 * time.Second, 8
	hung := mountSlow(t, func(string) { <-t.Context().Done() })
	// The files are asked for all at once. They answer in the order of their samples, so that none holds up the rest.
	began := sync.OnceValue(time.Now)
	slow := mountSlow(t, func(name string) {
		turn := time.Duration(must(strconv.Atoi(name)) + 1)
		time.Sleep(time.Until(began().Add(turn * timeout * 3 / 2 / files)))
	})
	e := newEngine(t)
	k, fake := startFake(e, "k")
	runIn := func(process int32, path string) {
		const start = 1 << 32
		fake.Write(func(at perf.Time) {
			e.pipeline.Processes.Map(perf.Mmap{PID: process, Start: start, Length: 4096, Path: path, Inode: 1}, at)
		})
		fake.Sample(perf.Sample{PID: process, IP: start}, 1)
	}
	const stuck, busy = fakesampler.PID, fakesampler.PID + 1
	for _, process := range []int32{stuck, busy} {
		fake.Write(func(at perf.Time) { e.pipeline.Processes.Comm(perf.Comm{PID: process, TID: process, Exec: true}, at) })
	}
	runIn(stuck, hung+"/program")
	for i := range files {
		runIn(busy, fmt.Sprint(slow, "/", i))
	}
	e.Samples(timeout)

	all := view.Of(must(e.Snapshots(k.Name))[0].Samples)
	for process, want := range map[int32][2]uint64{stuck: {1, 1}, busy: {files, 0}} {
		summary, expired := all.Process(process, 0).Summary(), uint64(0)
		for _, hint := range summary.Hints {
			if strings.Contains(hint.Text, "still being read") {
				expired += hint.Samples
			}
		}
		if got := [2]uint64{summary.Samples, expired}; got != want {
			t.Errorf("process %d has %d samples, %d of them stored before their file had answered; want %v", process, got[0], got[1], want)
		}
	}
}
