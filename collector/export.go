package collector

import (
	"os"

	"github.com/proffs/proffs/collector/internal/export"
	"github.com/proffs/proffs/collector/refusal"
)

// Export says where to push samples, as OpenTelemetry profiles over HTTP. OpenTelemetry's environment variables fill in
// what it leaves out.
type Export struct {
	URL      string            // a receiver's base URL, or its whole URL for profiles
	Interval string            // such as "1m"; "" is ten seconds
	Counters []string          // which need not exist yet; none means all
	Headers  map[string]string // secrets, which nothing shows
	Labels   map[string]string // attributes for every resource
	Dialect  string            // "pyroscope", or "" for the standard one
}

// StartExport pushes every sample of the chosen counters once, until Close. It may be called once, before there are
// counters. An error starts with the name of the member that it is about, in lower case, and a colon.
func (c *Collector) StartExport(e Export) error {
	err := refusal.New(refusal.Busy, "export can start only once, and before there are counters")
	c.commands.BeforeCounters(func() {
		if c.export.Load() != nil {
			return
		}
		var x *export.Exporter
		if x, err = export.New(export.Config(e), os.Getenv); err == nil {
			x.Start(c.engine.Engine, c.config.Version, c.config.Log)
			c.export.Store(x)
		}
	})
	return err
}

// ExportStatus returns the state of the export and its counts of samples, or nothing if there is no export.
func (c *Collector) ExportStatus() []Field {
	if x := c.export.Load(); x != nil {
		return x.Status()
	}
	return nil
}
