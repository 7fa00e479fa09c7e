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
	Writable bool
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
func Read(pid jit.PID) ([]Mapping, error) {
	regions, err := read(pid, true)
	found := slices.Grow([]Mapping(nil), len(regions))
	for _, r := range regions {
		found = append(found, r.Mapping)
	}
	return found, err
}

// ReadAll is Read for the mappings of data too.
func ReadAll(pid jit.PID) ([]Region, error) { return read(pid, false) }

func read(pid jit.PID, onlyCode bool) ([]Region, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseMappings(file, onlyCode)
}

func parseMappings(text io.Reader, onlyCode bool) ([]Region, error) {
	var found []Region
	scanner := bufio.NewScanner(text)
	for scanner.Scan() {
		addresses, rest, _ := bytes.Cut(scanner.Bytes(), []byte(" "))
		if len(rest) < 5 || onlyCode && rest[2] != 'x' {
			continue
		}
		m, err := parseMapping(string(addresses), string(rest[5:]))
		if err != nil {
			return nil, fmt.Errorf("mapping %q: %w", scanner.Text(), err)
		}
		if n := len(found); n > 0 && found[n-1].Path == m.Path {
			m.Path = found[n-1].Path // or each would keep its line
		}
		if len(found) == cap(found) {
			found = slices.Grow(found, len(found)) // by itself, append would copy a long list five times over
		}
		found = append(found, Region{m, rest[1] == 'w'})
	}
	return found, scanner.Err()
}

// parseMapping takes "start-end" and "offset major:minor inode   path".
func parseMapping(addresses, rest string) (Mapping, error) {
	var failure error
	number := func(text *string, end string, base int) uint64 {
		var digits string
		digits, *text, _ = strings.Cut(*text, end)
		n, err := strconv.ParseUint(digits, base, 64)
		failure = errors.Join(failure, err)
		return n
	}
	m := Mapping{Start: number(&addresses, "-", 16), End: number(&addresses, " ", 16), Offset: number(&rest, " ", 16)}
	m.Device = unix.Mkdev(uint32(number(&rest, ":", 16)), uint32(number(&rest, " ", 16)))
	m.Inode = number(&rest, " ", 10)
	m.Path = strings.ReplaceAll(strings.TrimLeft(rest, " "), `\012`, "\n")
	if m.End <= m.Start {
		failure = errors.Join(failure, errors.New("it is empty"))
	}
	return m, failure
}
