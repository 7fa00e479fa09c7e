package event

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

const tracefsMountPoint = "/sys/kernel/tracing"

// openHostTracefs prefers the machine's own mount, which a user without CAP_SYS_ADMIN may have been given rights to.
// Otherwise it makes a mount that is attached nowhere, and that vanishes when the result is closed.
func openHostTracefs() (*os.Root, error) {
	var stat unix.Statfs_t
	if unix.Statfs(tracefsMountPoint, &stat) == nil && stat.Type == unix.TRACEFS_MAGIC && stat.Flags&unix.ST_RDONLY == 0 {
		return os.OpenRoot(tracefsMountPoint)
	}
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil && stat.Type == unix.TRACEFS_MAGIC {
		return os.OpenRoot(tracefsMountPoint) // read-only, which is enough for tracepoints
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(mount)
	return os.OpenRoot(descriptorPath(uintptr(mount)))
}

func descriptorPath(fd uintptr) string {
	return "/proc/self/fd/" + strconv.FormatUint(uint64(fd), 10)
}

func refuseTracefs(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return refusal.New(refusal.Denied,
			"tracepoints and probes need tracefs: %w; run proffs as root or with CAP_SYS_ADMIN, or get access to %s", err, tracefsMountPoint)
	case errors.Is(err, unix.ENODEV):
		return refusal.New(refusal.Unsupported, "this kernel has no tracefs; tracepoints and probes need one built with CONFIG_EVENT_TRACING")
	}
	return refusal.New(refusal.Failed, "cannot use tracefs: %w; check that it can be mounted on %s", err, tracefsMountPoint)
}

// tracepoints returns every SUBSYSTEM:NAME in order, without the probes of proffs daemons.
func (m *Machine) tracepoints() ([]string, error) {
	tracefs, err := m.openTracefs()
	if err != nil {
		return nil, refuseTracefs(err)
	}
	defer tracefs.Close()
	return readTracepoints(tracefs)
}

func readTracepoints(tracefs *os.Root) ([]string, error) {
	text, err := tracefs.ReadFile("available_events")
	if err != nil {
		return nil, refuseTracefs(err)
	}
	names := slices.DeleteFunc(strings.Fields(string(text)), func(name string) bool { return strings.HasPrefix(name, groupPrefix) })
	slices.Sort(names)
	return names, nil
}

func (m *Machine) parseTracepoint(subsystem, rest string) (Event, error) {
	spec := subsystem + ":" + rest
	if name, modifiers, _ := strings.Cut(rest, ":"); modifiersPattern.MatchString(modifiers) {
		return Event{}, refuseModifiers(subsystem+":"+name, modifiers)
	}
	tracefs, err := m.openTracefs()
	if err != nil {
		return Event{}, refuseTracefs(err)
	}
	defer tracefs.Close()
	known, err := readTracepoints(tracefs)
	if err != nil {
		return Event{}, err
	}
	name, ok := findFold(known, spec)
	if !ok {
		return Event{}, refuseTracepoint(spec, known)
	}
	encodings, err := encodeTracepoint(tracefs, strings.Replace(name, ":", "/", 1))
	if err != nil {
		return Event{}, err
	}
	return Event{Name: name, Kind: Tracepoint, Unit: unitEvents, Encodings: encodings}, nil
}

func refuseTracepoint(spec string, known []string) error {
	if strings.ContainsAny(spec, "*?") {
		return refusal.New(refusal.Invalid, "%q is a pattern, and a counter has one event; choose one from the file events", spec)
	}
	hint := refusal.DidYouMean(spec, known)
	if hint == "" { // the name may be right and the subsystem wrong
		_, name, _ := strings.Cut(spec, ":")
		hint = suggest(name, known, "the file events lists them")
	}
	return refusal.New(refusal.NotFound, "there is no tracepoint %q%s", spec, hint)
}

// encodeTracepoint takes SUBSYSTEM/NAME.
func encodeTracepoint(tracefs *os.Root, dir string) ([]Encoding, error) {
	text, err := tracefs.ReadFile(path.Join("events", dir, "id"))
	if err != nil {
		return nil, refuseTracefs(err)
	}
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return nil, refuseTracefs(err)
	}
	return []Encoding{{Type: unix.PERF_TYPE_TRACEPOINT, Config: id}}, nil
}
