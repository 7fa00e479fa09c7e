package refine

import (
	"os"
	"strconv"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	// exitReserve is the part of a cpuBucket that only programs which have exited may use.
	exitReserve = backgroundBurst / 2
	// The past takes late names only while its samples are in memory. So a separate debug file is read for it once
	// pastSites sites have lacked lines for pastDelay, in which most of a new program's sites have come.
	pastSites, pastDelay = 256, 30 * time.Second
)

// background starts the passes that cannot wait for a reader: by then, the next build may have replaced a binary and
// its DWARF, or an unused image may have been evicted. It also gives the past the lines of much-used images.
type background struct {
	passes    *passes
	downloads *downloader
	// Large DWARF has its own bucket, so that the cost of one huge file does not stop all the small ones.
	small, large cpuBucket
}

// visit starts what is due for an image, and waits for the pass if there is one.
func (b *background) visit(im image) {
	now := time.Now()
	im.mu.Lock()
	status := im.Status()
	t := status.Tables
	if status.LacksDebugFile(false) {
		b.downloads.start(im, t.Content.BuildID)
	}
	wanted := status.WithoutLines > 0 && im.running == nil && im.failedMapper != status.Mapper
	due := now.After(im.lookupDue)
	if status.WithoutLines < pastSites || im.fewSitesAt.IsZero() {
		im.fewSitesAt = now
	}
	forPast := status.WithoutLines >= pastSites && (now.Sub(im.fewSitesAt) >= pastDelay || b.passes.cache.Crowded())
	im.mu.Unlock()
	if !wanted {
		return
	}
	bucket := &b.small
	if t.LargeDWARF {
		bucket = &b.large
	}
	// While a process has the file mapped it can be opened whatever becomes of its path, so only an exit is urgent.
	own, balance := t.DWARF == tables.OwnDWARF, bucket.balance(now)
	routine := status.SoonEvicted(now) || (own || forPast) && due && !t.LargeDWARF
	if routine && balance > exitReserve || own && balance > 0 && hasExited(status.Mapper.PID) {
		b.lookUpLines(im, bucket)
	}
}

func (b *background) lookUpLines(im image, bucket *cpuBucket) {
	im.mu.Lock()
	started := b.passes.request(im, false, true)
	im.mu.Unlock()
	select {
	case <-started.done:
		bucket.spend(time.Now(), started.cost)
		im.mu.Lock()
		defer im.mu.Unlock()
		im.lookupDue = time.Now().Add(started.cost * backgroundShare)
	case <-time.After(overduePass):
		// Charge a whole burst until the cost is known, and go on to other images.
		bucket.spend(time.Now(), backgroundBurst)
		go func() {
			<-started.done
			bucket.spend(time.Now(), started.cost-backgroundBurst)
		}()
	}
}

// hasExited is true of a zombie too.
func hasExited(pid jit.PID) bool {
	_, err := os.Readlink("/proc/" + strconv.Itoa(int(pid)) + "/exe")
	return err != nil
}
