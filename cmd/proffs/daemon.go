package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/proffs/proffs/cmd/proffs/internal/config"
	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

// daemon is a collector and the mount that shows it.
type daemon struct {
	collector *collector.Collector
	log       *slog.Logger

	mu    sync.Mutex // guards mount and saved: `shutdown` can come as soon as the mount is up, twice, or with a signal
	mount *fs.Mount
	saved bool
}

// serve mounts on a prepared directory, calls ready, and returns when the mount has ended. If it fails, nothing is
// left mounted.
func serve(f mountFlags, settings *config.File, logFile io.Writer, ready func()) error {
	signals := make(chan os.Signal, 1)
	catch(signals, syscall.SIGHUP)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT) // even if a script's & has SIGINT ignored
	// The reader of a foreground daemon's log may go; a write must then fail instead of killing us.
	signal.Ignore(syscall.SIGPIPE)
	sessions, err := sessionDir(cmp.Or(string(f.sessionDir), settings.SessionDir))
	if err != nil {
		return err
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	if isInside(sessions, string(f.dir)) { // saving would deadlock on the daemon's own FUSE requests
		return fmt.Errorf("sessions cannot be kept in %s, which is inside the mount; give --session-dir a directory outside it", sessions)
	}
	recent := new(fs.Log)
	d := &daemon{log: slog.New(slog.NewTextHandler(io.MultiWriter(recent, logFile), nil))}
	d.collector, err = settings.Open(collector.Config{
		DebugDirs: settings.DebugDirs, SessionDir: sessions, Log: d.log, Version: version(), OwnsProcess: true,
	})
	if err != nil {
		return err
	}
	defer d.collector.Close()
	tree, err := fs.New(d.collector, fs.Config{Version: version(), Log: recent, Logger: d.log, Group: settings.Group, Shutdown: d.shutdown})
	if err != nil {
		return settings.GroupError(err)
	}
	if err := d.collector.SweepProbes(); err != nil {
		d.log.Warn("the probes of a killed daemon remain", "error", err)
	}
	if err := settings.Apply(d.collector, f.paused); err != nil {
		return err
	}
	d.mu.Lock()
	d.mount, err = tree.Mount(string(f.dir))
	d.mu.Unlock()
	if err != nil {
		return err
	}
	d.log.Info("mounted", "dir", f.dir, "version", version())
	ready()
	return d.await(signals)
}

func (d *daemon) await(signals <-chan os.Signal) error {
	select {
	case received := <-signals:
		d.log.Info("ending", "signal", received)
	case <-d.mount.Done():
		d.log.Info("unmounted")
	}
	notifyStopping()
	// Saving comes first, so that whoever sees the mount go finds the session.
	saveErr := d.save()
	if err := d.mount.Unmount(); err != nil {
		return errors.Join(saveErr, err)
	}
	<-d.mount.Done()
	return saveErr
}

// shutdown is the command of that name. Unlike a signal it can be refused, so a failed save loses nothing.
func (d *daemon) shutdown() error {
	if err := d.save(); err != nil {
		return fmt.Errorf("%w; to end without the samples, write reset and then shutdown, or unmount", err)
	}
	return d.mount.Unmount()
}

func (d *daemon) save() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	_ = d.collector.Past().Flush() // it has logged why not
	if !d.saved && d.collector.HasSamples() {
		if err := d.collector.Save(collector.PreviousSession, true); err != nil {
			return fmt.Errorf("cannot save the session %s: %w", collector.PreviousSession, err)
		}
		d.log.Info("saved", "session", collector.PreviousSession)
	}
	d.saved = true
	return nil
}
