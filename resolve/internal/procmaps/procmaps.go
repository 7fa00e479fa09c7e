// Package procmaps reads /proc/PID/maps, and knows the kernel's names for mappings.
package procmaps

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// Mapping is an executable mapping, as the kernel reports it. A file has either a Device and an Inode, or a BuildID,
// which is weaker: two files can claim one.
type Mapping struct {
	Start, End, Offset uint64
	Path               string
	BuildID            string
	Device, Inode      uint64
	Generation         uint64 // of the inode; 0 if not known
}

// Region is a mapping of any kind.
type Region struct {
	Mapping
	Writable, Executable bool
}

// VDSO is the path of the vdso's mapping.
const VDSO = "[vdso]"

// TrimDeleted removes what the kernel appends to the path of a file that has been unlinked.
func TrimDeleted(path string) string { return strings.TrimSuffix(path, " (deleted)") }

// IsAnonymous recognises the names that the kernel gives to memory with no file behind it.
func IsAnonymous(path string) bool {
	return !strings.HasPrefix(path, "/") || path == "//anon" || path == "/dev/zero" || path == "/anon_hugepage" ||
		strings.HasPrefix(path, "/SYSV")
}

// IsMemfd is true of a file that may be a program or a JIT's buffer. Only its contents tell.
func IsMemfd(path string) bool { return strings.HasPrefix(path, "/memfd:") }

// Read returns a process's executable mappings, from /proc. It may block, and may be called from any goroutine.
func Read(pid jit.PID) (found []Mapping, err error) {
	err = Scan(pid, func(r Region) {
		if !r.Executable {
			return
		}
		if len(found) == cap(found) {
			found = slices.Grow(found, len(found)) // by itself, append would copy a long list five times over
		}
		found = append(found, r.Mapping)
	})
	return found, err
}

// Scan visits all the mappings of a process in order of address, and keeps none. It may block.
func Scan(pid jit.PID, visit func(Region)) error {
	file, err := open(pid)
	if err != nil {
		return err
	}
	defer file.Close()
	return parseMappings(file, visit)
}

func open(pid jit.PID) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/maps", pid)) }

func parseMappings(text io.Reader, visit func(Region)) error {
	var lastPath string
	scanner := bufio.NewScanner(text)
	for scanner.Scan() {
		addresses, rest, _ := bytes.Cut(scanner.Bytes(), []byte(" "))
		if len(rest) < 5 {
			continue
		}
		m, path, err := parseMapping(addresses, rest[5:])
		if err != nil {
			return fmt.Errorf("mapping %q: %w", scanner.Text(), err)
		}
		if len(path) > 0 {
			if string(path) != lastPath {
				lastPath = strings.ReplaceAll(string(path), `\012`, "\n")
			}
			m.Path = lastPath
		}
		visit(Region{m, rest[1] == 'w', rest[2] == 'x'})
	}
	return scanner.Err()
}

// parseMapping takes "start-end" and "offset major:minor inode   path".
func parseMapping(addresses, rest []byte) (m Mapping, path []byte, failure error) {
	number := func(text *[]byte, end byte, base int) uint64 {
		var digits []byte
		digits, *text, _ = bytes.Cut(*text, []byte{end})
		n, err := strconv.ParseUint(string(digits), base, 64)
		failure = errors.Join(failure, err)
		return n
	}
	m = Mapping{Start: number(&addresses, '-', 16), End: number(&addresses, ' ', 16), Offset: number(&rest, ' ', 16)}
	m.Device = unix.Mkdev(uint32(number(&rest, ':', 16)), uint32(number(&rest, ' ', 16)))
	m.Inode = number(&rest, ' ', 10)
	if m.End <= m.Start {
		failure = errors.Join(failure, errors.New("it is empty"))
	}
	return m, bytes.TrimLeft(rest, " "), failure
}
