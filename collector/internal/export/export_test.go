package export

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/push"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/testdata/fakesampler"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

func TestExportRefusalsNameTheirMember(t *testing.T) {
	const url = "http://127.0.0.1"
	for want, e := range map[string]Config{
		"url: ":                        {},
		`interval: "10" `:              {URL: url, Interval: "10"},
		`interval: "9ms" `:             {URL: url, Interval: "9ms"},
		`interval: "2h" `:              {URL: url, Interval: "2h"},
		`counters: "*" `:               {URL: url, Counters: []string{"*"}},
		`dialect: there is no "parca"`: {URL: url, Dialect: "parca"},
		"labels: ":                     {URL: url, Labels: map[string]string{"": "x"}},
	} {
		if _, err := New(e, variables{}.get); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: got %v", e, err)
		}
	}
}

// stuckLog is a log that nobody reads until release is closed.
type stuckLog struct {
	slog.Handler
	release <-chan struct{}
}

func (stuckLog) Enabled(context.Context, slog.Level) bool { return true }

func (l stuckLog) Handle(context.Context, slog.Record) error {
	<-l.release
	return nil
}

// The exporter takes no round while trims fold every row away, and its log hangs. The engine must go on regardless.
func TestExportCountsWhatItHasNoTimeToEncode(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	release := make(chan struct{})
	log := slog.New(stuckLog{slog.DiscardHandler, release})
	e := engine.New(engine.Config{Settings: option.Settings{Memory: 16 << 20, History: time.Hour}, Log: log})
	defer e.Close()
	x := spinner.Must(New(Config{URL: server.URL}, variables{}.get))
	x.engine, x.rows, x.log = engine.Sync{Engine: e}, e.Subscribe(nil), log
	x.sender = push.Start(push.Config{To: x.delivery.To, Log: log, Timeout: time.Minute, FirstPause: time.Second})

	fake := &fakesampler.Sampler{}
	k := e.NewCounter("k", fake)
	k.Add()
	k.Attach(spinner.Must(k.Open(sampler.Definition{})))
	k.Start()
	const trims, rowsEach = 12, 30_000
	for range trims {
		for range rowsEach {
			fake.Sample(perf.Sample{PID: fakesampler.PID}, 1)
		}
		x.engine.Samples(engine.ReadTimeout)
		spinner.Until(t, "the store has been trimmed", func() bool {
			engine.NewLoop(e, false).Iterate()
			return spinner.Must(e.Snapshots())[0].Samples.History.Len() < rowsEach
		})
	}
	close(release)
	x.round()
	if status := fmt.Sprint(x.Status()); !strings.Contains(status, "faster than they could be encoded") {
		t.Errorf("no cause in %s", status)
	}
	x.sender.Close(time.Minute)
	if got := x.sender.Status(); got.Sent != 2*rowsEach || got.Sent+got.Dropped != trims*rowsEach || got.Queued != 0 {
		t.Errorf("of %d samples, of which a sixteenth of the memory has room for two batches, the account is %+v", trims*rowsEach, got)
	}
}
