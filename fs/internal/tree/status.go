package tree

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/report"
	"github.com/proffs/proffs/fs/internal/text"
)

// status is the root's: the daemon's own keys, its settings, and the default counter's keys.
func (t *Tree) status(user access.User) ([]byte, error) {
	b := text.AppendField(nil, "pid", text.Int(os.Getpid()))
	b = text.AppendField(b, "version", t.daemon.Version)
	b = text.AppendField(b, "uptime", text.Int(time.Since(t.started)/time.Second))
	if user.Controls { // the daemon's cost follows what everyone runs
		cpu, memory, err := ownUsage()
		if err == nil { // a daemon that is out of descriptors must still tell its pid and its state
			b = text.AppendField(b, "cpu_seconds", fmt.Sprintf("%.3f", cpu.Seconds()))
			b = text.AppendField(b, "memory_bytes", text.Int(memory))
		}
		b = text.AppendField(b, "memory_limit_bytes", text.Int(t.daemon.Collector.Memory()))
		b = text.AppendField(b, "session_dir", t.daemon.Collector.SessionDir())
		b = appendFields(b, t.daemon.Collector.ExportStatus()) // its counts are of everyone's samples
	}
	b = appendFields(b, t.daemon.Collector.Settings())
	profile, err := t.liveCounter(defaultCounter).profile(user, collector.Counts)
	if refusal.CauseOf(err) == refusal.NotFound {
		return b, nil // not made yet
	} else if err != nil {
		return nil, err
	}
	for _, field := range report.Status(profile) {
		if field.Key == "pid" { // here that is the daemon's, which scripts send signals to
			field.Key = defaultCounter + "_pid"
		}
		b = text.AppendField(b, field.Key, field.Value)
	}
	return b, nil
}

func ownUsage() (cpu time.Duration, residentBytes int, err error) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return 0, 0, fmt.Errorf("reading the daemon's CPU time: %w", err)
	}
	var size, resident int
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &size, &resident)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("reading the daemon's memory use: %w", err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), resident * os.Getpagesize(), nil
}

func appendFields(b []byte, fields []collector.Field) []byte {
	for _, field := range fields {
		b = text.AppendField(b, field.Key, field.Value)
	}
	return b
}
