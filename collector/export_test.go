package collector

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

// daysReceiver counts samples by how many days from now their profile starts.
type daysReceiver struct {
	t *testing.T

	mu      sync.Mutex
	samples map[time.Duration]int64
}

func (d *daysReceiver) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var request service.ExportProfilesServiceRequest
	if err := proto.Unmarshal(spinner.Must(io.ReadAll(spinner.Must(gzip.NewReader(r.Body)))), &request); err != nil {
		d.t.Error(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, resource := range request.ResourceProfiles {
		counts := resource.ScopeProfiles[0].Profiles[1]
		if time.Duration(counts.DurationNano) > time.Hour {
			d.t.Errorf("a profile lasts %v", time.Duration(counts.DurationNano))
		}
		for _, sample := range counts.Samples {
			d.samples[time.Until(time.Unix(0, int64(counts.TimeUnixNano))).Round(day)/day] += sample.Values[0]
		}
	}
}

func (d *daysReceiver) count(days time.Duration) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.samples[days]
}

const day = 24 * time.Hour

func startExporting(t *testing.T, e Export) (spinning, *daysReceiver) {
	receiver := &daysReceiver{t: t, samples: map[time.Duration]int64{}}
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	e.URL = server.URL
	return startSpinning(t, func(c *Collector) error { return c.StartExport(e) }), receiver
}

func TestExportFollowsAClockThatJumps(t *testing.T) {
	s, receiver := startExporting(t, Export{Interval: "1s", Counters: []string{engine.DefaultCounter, "defaul"}})
	if status := s.ExportStatus(); !strings.Contains(status[len(status)-1].Value, "did you mean default") {
		t.Errorf("no note on the misspelled counter in %v", status)
	}
	jumps := []time.Duration{0, -1, 2}
	for _, days := range jumps {
		s.setClock(days * day)
		s.until("samples arrive with the new date", func(Profile) bool { return receiver.count(days) > 0 })
	}
	s.must(s.Stop())
	left := int64(s.read().View.Summary().Samples)
	s.must(s.Close())
	for _, days := range jumps {
		left -= receiver.count(days)
	}
	if left != 0 {
		t.Errorf("%d samples did not arrive", left)
	}
}
