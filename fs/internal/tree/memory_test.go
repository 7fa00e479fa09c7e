package tree

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/testdata/fake"
)

func TestAReportWaitsForMemoryAndCtlDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.With(fake.Machine())
		c.PoolBytes = 1 << 20
		files, finish := over(c), make(chan struct{})
		want := show(files, root, "methods")
		go func() {
			_ = c.MemoryPool().Run(t.Context(), func(other *collector.Lease) error {
				defer func() { <-finish }()
				return other.Expect(c.PoolBytes)
			})
		}()
		synctest.Wait()
		methods, began := make(chan string, 1), time.Now()
		go func() { methods <- show(files, root, "methods") }()
		synctest.Wait()
		for _, name := range []string{"ctl", "status", "samples"} {
			if _, err := open(files, root, name); err != nil || len(methods) > 0 || time.Since(began) > 0 {
				t.Errorf("while other work has all the memory: %s gives %v after %v, and %d reports are made", name, err, time.Since(began), len(methods))
			}
		}
		close(finish)
		if got := <-methods; got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}
