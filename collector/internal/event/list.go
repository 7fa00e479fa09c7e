package event

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listed is a row of the mount's file "events". For a probe, Name is a template such as kprobe:SYMBOL.
type Listed struct{ Kind, Name string }

// List returns what this machine can count, as far as this process is allowed to see.
func (m *Machine) List() []Listed {
	var list []Listed
	add := func(kind Kind, names ...string) {
		for _, name := range names {
			list = append(list, Listed{kind.String(), name})
		}
	}
	_, noCounters := m.sysfs.corePMUs("")
	for _, g := range generics {
		if g.kind != Hardware {
			add(g.kind, g.name)
		} else if noCounters == nil {
			if e, err := m.sysfs.encodeGeneric(g); err == nil && slices.ContainsFunc(e.Encodings, m.canCount) {
				add(g.kind, g.name)
			}
		}
	}
	add(Hardware, m.sysfs.pmuAliases()...)
	if m.checkProbes(Uprobe) == nil {
		add(Uprobe, "uprobe:PATH:SYMBOL")
	}
	if m.checkProbes(Kprobe) == nil {
		add(Kprobe, "kprobe:SYMBOL")
	}
	if tracepoints, err := m.tracepoints(); err == nil {
		add(Tracepoint, tracepoints...)
	}
	return list
}

// hostCanCount opens the event, disabled, on this thread: sysfs does not say which generic events a CPU has.
func hostCanCount(e Encoding) bool {
	attr := unix.PerfEventAttr{
		Type: e.Type, Config: e.Config, Ext1: e.Config1, Ext2: e.Config2,
		Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel,
	}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err == nil {
		unix.Close(fd)
	}
	return !meansNoSuchEvent(err)
}

// meansNoSuchEvent reports whether perf_event_open's error says that the PMU lacks the event. Others, such as EACCES,
// do not tell.
func meansNoSuchEvent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL)
}
