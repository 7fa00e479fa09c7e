package event

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// probeFile is the file of tracefs that lists, makes and removes probes of a kind.
func probeFile(kind Kind) string { return kind.String() + "_events" }

// checkProbes fails if this kernel has no probes of this kind, or tracefs cannot be used.
func (m *Machine) checkProbes(kind Kind) error {
	tracefs, err := m.openTracefs()
	if err != nil {
		return refuseTracefs(err)
	}
	defer tracefs.Close()
	_, err = tracefs.Stat(probeFile(kind))
	if errors.Is(err, fs.ErrNotExist) {
		return refusal.New(refusal.Unsupported, "this kernel has no %ss: it was built without CONFIG_%s; use a tracepoint from the file events",
			kind, strings.ToUpper(probeFile(kind)))
	}
	if err != nil {
		return refuseTracefs(err)
	}
	return nil
}

// Install makes a uprobe or kprobe in tracefs, and returns the event with a tracepoint's encoding. Other events come
// back unchanged, with a remove that does nothing.
//
// For a uprobe, binary is e.Path opened for reading by the caller, who may close it afterwards; otherwise it is nil.
// Call remove once every perf event of the probe is closed and unmapped: the kernel keeps a probe that is in use.
// It may be called again, and if it never succeeds a later SweepProbes takes the probe.
func (m *Machine) Install(e Event, binary *os.File) (installed Event, remove func() error, err error) {
	var locations []string
	kind := Uprobe
	switch traits := e.Kind.Traits(); {
	case traits.ProbesFile:
		if locations, err = uprobeLocations(e, binary); err != nil {
			return Event{}, nil, err
		}
	case traits.ProbesKernel:
		kind, locations = Kprobe, []string{e.Symbol}
	default:
		return e, func() error { return nil }, nil
	}
	if err := m.checkProbes(kind); err != nil {
		return Event{}, nil, err
	}
	tracefs, err := m.openTracefs()
	if err != nil {
		return Event{}, nil, refuseTracefs(err)
	}
	defer tracefs.Close()
	probe, holder, err := lockProbeName(tracefs, m.newToken())
	if err != nil {
		return Event{}, nil, refuseTracefs(err)
	}
	release := sync.OnceFunc(func() { holder.Close() })
	remove = func() error {
		defer release()
		return m.removeProbe(kind, probe)
	}
	if e.Encodings, err = m.define(tracefs, kind, e, probe, locations); err != nil {
		_ = remove() // the first error is the one to report, and SweepProbes removes what is left
		return Event{}, nil, err
	}
	return e, remove, nil
}

// define adds a probe at each location under the same name, which makes them one tracepoint.
func (m *Machine) define(tracefs *os.Root, kind Kind, e Event, probe string, locations []string) ([]Encoding, error) {
	for _, location := range locations {
		err := writeProbeCommand(tracefs, kind, fmt.Sprintf("p:%s %s", probe, location))
		switch {
		case err == nil:
		case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
			return nil, refuseTracefs(err)
		case kind == Kprobe:
			return nil, m.refuseKprobe(e.Symbol, err)
		default:
			return nil, refusal.New(refusal.Failed, "the kernel refused %q: %w; %s/error_log may say why", e.Name, err, tracefsMountPoint)
		}
	}
	return encodeTracepoint(tracefs, probe)
}

func (m *Machine) removeProbe(kind Kind, probe string) error {
	tracefs, err := m.openTracefs()
	if err != nil {
		return refuseTracefs(err)
	}
	defer tracefs.Close()
	switch err := writeProbeCommand(tracefs, kind, "-:"+probe); {
	case err == nil, errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, unix.EBUSY):
		return refusal.New(refusal.Busy, "the %s %s is still in use; the next proffs mount removes it", kind, probe)
	default:
		return refuseTracefs(err)
	}
}

func writeProbeCommand(tracefs *os.Root, kind Kind, command string) error {
	// Never O_TRUNC: that removes everybody's probes.
	f, err := tracefs.OpenFile(probeFile(kind), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(command + "\n")
	return err
}
