package resolve

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestExpireStalledSparesOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(Config{Log: slog.New(slog.DiscardHandler)})
		defer r.Close()
		finished := map[PID]bool{}
		for pid := range PID(2) { // with no Deliver, neither worker starts
			r.NewProcess(pid, 0).Defer(&Sample{}, func(*Stack) { finished[pid] = true })
			time.Sleep(time.Second)
		}
		if r.ExpireStalled(0, 2*time.Second); !finished[0] || finished[1] {
			t.Errorf("finished: %v", finished)
		}
	})
}
