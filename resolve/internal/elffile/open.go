package elffile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapper is a process that maps a file, through which the file can be opened wherever it is.
type Mapper struct {
	PID     jit.PID
	Address uint64   // in the mapping
	RanAt   jit.Time // when it ran the code there
	// Ancestors may see the same files, and outlive it.
	Ancestors [6]jit.PID
	MappedAt  jit.Time // a fork keeps it
}

// Open finds the mapped file: through /proc/PID/map_files, which survives deletion and needs privilege; then by its
// path as the process sees it; then, since the process may be gone, by its path as we see it, or as its ancestors in
// a container do. It keeps in lastUser the user of the latest process that was found with the file mapped.
func Open(id Identity, m Mapper, lastUser *atomic.Pointer[foreign.User]) (*File, error) {
	if id.Compat {
		return openCompatVDSO(m.PID)
	} else if id.Path == procmaps.VDSO {
		return OpenVDSO()
	}
	mapper := inspect(m.PID)
	proc := mapper.proc
	type route struct {
		root, path string
		viaProcess bool
	}
	routes := []route{{proc + "/root", id.Path, true}, {"", proc + "/exe", true}, {"", id.Path, false}}
	for _, ancestor := range m.Ancestors {
		if ancestor != 0 {
			routes = append(routes, route{fmt.Sprintf("/proc/%d/root", ancestor), id.Path, false})
		}
	}
	failure := errGone
	link, err := mappingLink(proc, m.Address)
	if err == nil {
		routes = append([]route{{"", link, true}}, routes...)
	} else if IsTransient(err) {
		failure = errors.Unwrap(err)
	}
	for _, route := range routes {
		file, err := debugfile.OpenRegular(route.root, route.path)
		if err != nil {
			switch {
			case IsTransient(failure): // keep it: that route may work on a retry
			case IsTransient(err), errors.Is(err, foreign.ErrOwnMount):
				failure = errors.Unwrap(err)
			case errors.Is(err, fs.ErrPermission) && !route.viaProcess && route.root == "":
				failure = errDenied
			}
			continue
		}
		f, err := verify(file, route.root, id, m.RanAt, route.viaProcess)
		if err == nil {
			f.Access = mapper.accessFor(f, lastUser, route.viaProcess, route.root == "" && route.viaProcess)
			return f, nil
		}
		file.Close()
		if !errors.Is(err, errGone) {
			return nil, err
		}
	}
	return nil, failure
}

// mappingLink finds the entry of map_files that covers an address. Its name is the mapping's present range, which
// mprotect may have changed since the mmap.
func mappingLink(proc string, address uint64) (string, error) {
	dir, err := os.Open(proc + "/map_files")
	if err != nil {
		return "", err
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // a process that exits meanwhile leaves a short list
	for _, name := range names {
		var start, end uint64
		if _, err := fmt.Sscanf(name, "%x-%x", &start, &end); err == nil && start <= address && address < end {
			return dir.Name() + "/" + name, nil
		}
	}
	return "", errGone
}
