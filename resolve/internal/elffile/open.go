package elffile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/rights"
)

// Mapper is a process that maps a file, through which the file can be opened wherever it is.
type Mapper struct {
	PID     jit.PID
	Address uint64   // in the mapping
	RanAt   jit.Time // when it ran the code there
	// Ancestors may see the same files, and outlive it.
	Ancestors [6]jit.PID
	User      *rights.Process
}

// route is one way to a mapped file.
type route struct {
	root, path string
	viaProcess bool
}

// isMapping reports whether the route leads to what the process has mapped now, whatever has become of its path.
func (r route) isMapping() bool { return r.viaProcess && r.root == "" }

// Open finds the mapped file. It blocks.
func Open(id Identity, m Mapper) (*File, error) {
	if id.Compat {
		return openCompatVDSO(m.PID)
	}
	return search(id.Path, m, func(f *File, r route) error {
		if !f.isMapped(id, m.RanAt, r) {
			return errGone
		}
		err := f.parseMapped(id)
		if id.BuildID != "" && f.Content.BuildID != id.BuildID && !IsTransient(err) && (err == nil || !r.viaProcess) {
			return cmp.Or(f.ReadError(), errGone)
		}
		return err
	})
}

// Reopen finds a file whose content is known, or any true copy of it at its path. It blocks.
func (h *Hasher) Reopen(id FileID, want Content, m Mapper) (*File, error) {
	if id.Compat { // a process can write to its vdso
		f, err := openCompatVDSO(m.PID)
		if err == nil && (h.Identify(f) != nil || f.Content != want) {
			return nil, errGone
		}
		return f, err
	}
	return search(id.Path, m, func(f *File, _ route) error {
		if f.parse(want.Member) != nil || f.Content.BuildID != want.BuildID || h.Identify(f) != nil || f.Content != want {
			return cmp.Or(f.ReadError(), errGone)
		}
		return nil
	})
}

// search returns the first file for which accept, which also parses it, does not return errGone.
func search(path string, m Mapper, accept func(*File, route) error) (*File, error) {
	if path == procmaps.VDSO {
		return OpenVDSO()
	}
	proc := fmt.Sprintf("/proc/%d", foreign.LivingThread(int(m.PID)))
	routes, failure := routesTo(path, proc, m)
	for _, r := range routes {
		file, err := debugfile.OpenRegular(r.root, r.path)
		if err != nil {
			switch {
			case IsTransient(failure): // keep it: that route may work on a retry
			case IsTransient(err), errors.Is(err, foreign.ErrOwnMount):
				failure = errors.Unwrap(err)
			case errors.Is(err, fs.ErrPermission) && !r.viaProcess && r.root == "":
				failure = deniedError(os.Geteuid())
			}
			continue
		}
		f, err := newFile(file)
		switch {
		case err == nil:
			err = accept(f, r)
		case IsTransient(err):
			err = cmp.Or(errors.Unwrap(err), err)
		default:
			err = errGone
		}
		if err == nil {
			if r.viaProcess {
				f.Root = proc + "/root"
			}
			return f, nil
		}
		file.Close()
		if !errors.Is(err, errGone) {
			return nil, err
		}
	}
	return nil, failure
}

// routesTo lists the ways to a file: through /proc/PID/map_files, which survives deletion and needs privilege; then by
// its path as the process sees it; then, since the process may be gone, by its path as we see it, or as its ancestors
// in a container do. The failure is what to say if none leads to it.
func routesTo(path, proc string, m Mapper) (routes []route, failure error) {
	failure = errGone
	if link, err := mappingLink(proc, m.Address); err == nil {
		routes = append(routes, route{"", link, true})
	} else if IsTransient(err) {
		failure = errors.Unwrap(err)
	}
	routes = append(routes, route{proc + "/root", path, true}, route{"", proc + "/exe", true}, route{"", path, false})
	for _, ancestor := range m.Ancestors {
		if ancestor != 0 {
			routes = append(routes, route{fmt.Sprintf("/proc/%d/root", ancestor), path, false})
		}
	}
	return routes, failure
}

// mappingLink finds the entry of map_files that covers an address. Its name is the mapping's present range, which
// mprotect may have changed since the mmap. That is looked up in maps, as listing map_files takes time in the square of its length.
func mappingLink(proc string, address uint64) (string, error) {
	maps, err := os.Open(proc + "/maps")
	if err != nil {
		return "", err
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); { // a process that exits meanwhile leaves a short list
		from, rest, _ := bytes.Cut(lines.Bytes(), []byte("-"))
		to, _, _ := bytes.Cut(rest, []byte(" "))
		start, _ := strconv.ParseUint(string(from), 16, 64)
		if end, _ := strconv.ParseUint(string(to), 16, 64); start > address {
			break
		} else if address < end {
			return fmt.Sprintf("%s/map_files/%x-%x", proc, start, end), nil
		}
	}
	return "", errGone
}
