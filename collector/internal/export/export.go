// Package export pushes samples to an OpenTelemetry receiver.
//
// It subscribes to the engine, and at each interval has the new rows named and encoded, on a goroutine of its own, as
// a reader would. Package otlp encodes them, and package push waits for the network.
package export

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/otlp"
	"github.com/proffs/proffs/collector/internal/push"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/status"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	defaultInterval = "10s"
	// requestBytes keeps a request, before compression, well under the 4 MiB that a gRPC hop further on takes.
	requestBytes = 2 << 20
	// The setting memory is divided by these for the queue, and for one request, which takes many times its size to build.
	queueDivisor, requestDivisor = 32, 256
	// requestFactor is about that many times.
	requestFactor = 12

	attemptTimeout = 30 * time.Second
	detailTimeout  = 3 * time.Second // for debug information
	memoryTimeout  = 2 * time.Second // for reports to leave room
	closeTimeout   = 5 * time.Second // for the receiver
)

// Config has the members of collector.Export.
type Config struct {
	URL      string
	Interval string
	Counters []string
	Headers  map[string]string
	Labels   map[string]string
	Dialect  string
}

// Exporter pushes every sample of the chosen counters once.
type Exporter struct {
	delivery push.Config
	interval time.Duration
	counters []string
	encoder  otlp.Encoder

	engine     engine.Sync
	rows       *engine.Subscription
	sender     *push.Sender
	unhold     func() // of the queue, as it was after the latest round
	log        *slog.Logger
	quit, done chan struct{}
}

// New checks a configuration, which OpenTelemetry's variables complete. An error starts with the name of the member that
// it is about, in lower case, or of the variable, and a colon.
func New(config Config, getenv func(string) string) (*Exporter, error) {
	delivery, err := environment(getenv).delivery(config)
	if err != nil {
		return nil, err
	}
	interval, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(cmp.Or(config.Interval, defaultInterval), " ", "")))
	if err != nil || interval < time.Second || interval > time.Hour {
		return nil, refusal.New(refusal.Invalid, `interval: %q is not a duration from 1s to 1h; give a unit, as in "10s" or "1m"`, config.Interval)
	}
	for _, name := range config.Counters {
		if !engine.IsCounterName(name) {
			return nil, refusal.New(refusal.Invalid, `counters: %q cannot name a counter; write a list such as ["default"], or leave the key out for all`, name)
		}
	}
	if _, nameless := config.Labels[""]; nameless {
		return nil, refusal.New(refusal.Invalid, `labels: one has no name; write each as in region = "eu"`)
	}
	labels, err := environment(getenv).labels(config.Labels)
	if err != nil {
		return nil, err
	}
	dialect := cmp.Or(otlp.Dialect(strings.ToLower(strings.TrimSpace(config.Dialect))), otlp.Standard)
	if dialect != otlp.Standard && dialect != otlp.Pyroscope {
		return nil, refusal.New(refusal.Invalid, "dialect: there is no %q; write %q, or leave the key out for %q", config.Dialect, otlp.Pyroscope, otlp.Standard)
	}
	delivery.AtMostOnce = dialect == otlp.Pyroscope // it ignores the ids of profiles
	return &Exporter{
		delivery: delivery, interval: interval, counters: slices.Clone(config.Counters), encoder: otlp.Encoder{Labels: labels, Dialect: dialect},
		unhold: func() {}, quit: make(chan struct{}), done: make(chan struct{}),
	}, nil
}

// Start begins to export the counters that are added to an engine from now on.
func (x *Exporter) Start(e *engine.Engine, version string, log *slog.Logger) {
	x.engine, x.rows, x.log, x.encoder.Version = engine.Sync{Engine: e}, e.Subscribe(x.counters), log, version
	x.delivery.Agent, x.delivery.Log = "proffs/"+version, log
	x.sender = push.Start(x.delivery)
	log.Info("exporting", "url", x.delivery.To.String(), "interval", x.interval)
	go x.run()
}

// Close sends the last samples, within bounds. The counters have been removed.
func (x *Exporter) Close() {
	close(x.quit)
	<-x.done
	x.sender.Close(closeTimeout)
}

func (x *Exporter) run() {
	defer close(x.done)
	ticker := time.NewTicker(x.interval)
	defer ticker.Stop()
	for last := false; !last; x.round() {
		select {
		case <-ticker.C:
		case <-x.rows.Urgent():
		case <-x.quit:
			last = true
		}
	}
}

// round queues the rows so far. It waits for samples that are still being named only if their recording has ended;
// otherwise they go with a later round.
func (x *Exporter) round() {
	defer guard.Recover(x.log)
	x.send(x.rows.TakeEvicted())
	if x.rows.Ended() {
		x.engine.Samples(engine.ReadTimeout)
	}
	// Rows are marked before their names are asked for, since later ones would go without their lines and inlines.
	if x.rows.Mark() {
		x.engine.Names(x.engine.MethodDetail(), detailTimeout)
	}
	x.send(x.rows.Take())
	x.unhold()
	x.unhold = x.engine.Pool().Hold(x.sender.Status().QueuedBytes)
}

func (x *Exporter) send(batches []engine.Batch, dropped uint64) {
	if dropped > 0 {
		x.sender.Drop(dropped, "samples left the history faster than they could be encoded; lower hz, or raise memory")
	}
	x.encoder.Host, _ = os.Hostname() // a machine with no name is exported without one
	for i := range batches {
		x.sendBatch(&batches[i])
		batches[i] = engine.Batch{} // it may be all that holds a store's old tables
	}
}

func (x *Exporter) sendBatch(rows *engine.Batch) {
	if rows.Event.Kind.Traits().Gauge {
		rows.Tables = merge.Mean(&rows.Snapshot)
	}
	left := rows.History.Samples()
	defer func() {
		if left > 0 {
			x.sender.Drop(left, "samples could not be encoded; please report the internal error in the log")
		}
	}()
	defer guard.Recover(x.log)
	batch := &otlp.Batch{Snapshot: rows.Snapshot, Counter: rows.Counter, Event: rows.Event, Runtimes: map[store.ProcessKey]string{}}
	for key, runtime := range rows.Runtimes {
		batch.Runtimes[key] = runtime.Report().Runtime
	}
	memory := int(x.engine.Settings().Memory)
	x.encoder.RequestBytes = min(requestBytes, memory/requestDivisor)
	ready, release := x.engine.Pool().Reserve(rows.Bytes()/2+requestFactor*min(x.encoder.RequestBytes, rows.Bytes()), memoryTimeout)
	defer release()
	<-ready
	for request, samples := range x.encoder.Requests(batch) {
		x.sender.Add(request, samples, memory/queueDivisor)
		left -= samples
	}
}

// Status returns the state of the export and its counts of samples.
func (x *Exporter) Status() []session.Field {
	s, state := x.sender.Status(), "ok"
	if s.Failing {
		state = "failing"
	} else if s.Sent == 0 {
		state = "starting"
	}
	lines := []session.Field{
		{Key: "export_url", Value: x.delivery.To.String()},
		{Key: "export_protocol", Value: otlp.Protocol},
		{Key: "export_dialect", Value: string(x.encoder.Dialect)},
		{Key: "export_interval", Value: x.interval.String()},
		{Key: "export_counters", Value: cmp.Or(strings.Join(x.counters, ","), "*")},
		{Key: "export_state", Value: state},
		status.Number("export_sent", s.Sent),
		status.Number("export_dropped", s.Dropped),
		status.Number("export_queued", s.Queued),
		status.Number("export_queued_bytes", uint64(s.QueuedBytes)),
	}
	if s.Problem != "" {
		lines = append(lines, session.Field{Key: "export_error", Value: s.Problem}, status.Number("export_error_time", uint64(s.ProblemAt.Unix())))
	}
	for _, name := range x.counters {
		if _, err := x.engine.Counters(name); err != nil {
			lines = append(lines, session.Field{Key: "export_note", Value: err.Error()})
		}
	}
	return lines
}
