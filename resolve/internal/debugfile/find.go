// Package debugfile finds the separate debug file of an ELF binary, and opens
// files safely at paths that a profiled process controls.
//
// It looks where GDB does: in .build-id trees, then under the name in the
// binary's .gnu_debuglink section. A file counts only if it is shown to belong
// to the binary: by its build id or the link's checksum, and by all else that both have.
package debugfile

import (
	"bytes"
	"debug/elf"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	systemDir = "/usr/lib/debug"
	// maxChecksummed is the largest file whose CRC is computed, which is needed when it has no build id.
	maxChecksummed = 2 << 30
)

// A Finder looks for debug files. Its zero value searches /usr/lib/debug.
type Finder struct {
	Dirs []string // searched before /usr/lib/debug
}

// Access opens the paths that a profiled process controls, with no more rights than the user who will see the names.
// Its zero value opens none.
type Access struct {
	Inside  func(path string) (*os.File, error) // in the process's root
	Outside func(path string) (*os.File, error) // in our own
	System  func(path string) (*os.File, error) // in our own debug directories, and debuginfod's cache
	Owner   uint32                              // of the binary
}

// Find opens the debug file of a binary, which its process knows as path. It searches the process's filesystem, and
// then ours.
func (d Finder) Find(want Target, path string, access Access) (*os.File, bool) {
	linked := d.linkedPaths(want, path)
	file, found := d.first(d.idPaths(want), access, want.matches)
	if !found {
		return d.first(linked, access, want.matches)
	}
	// Builds that differ only in their names can share an id and a layout. Then the link's checksum alone tells.
	// Most often the link leads to the same file, which need not be read whole for that.
	isSurer := func(f *os.File) bool { return !sameFile(f, file) && want.matches(f) && want.hasChecksum(f) }
	if surer, found := d.first(linked, access, isSurer); found {
		file.Close()
		return surer, true
	}
	return file, true
}

func sameFile(a, b *os.File) bool {
	x, errX := foreign.Stat(int(a.Fd()))
	y, errY := foreign.Stat(int(b.Fd()))
	return errX == nil && errY == nil && x.Dev == y.Dev && x.Ino == y.Ino
}

// FindNamed is Find for a path that a debug file gives, such as that of its dwz file.
func (d Finder) FindNamed(path string, access Access, matches func(*elf.File) bool) (*os.File, bool) {
	return d.first([]string{path}, access, func(file *os.File) bool {
		reader, err := foreign.NewReader(file)
		if err != nil {
			return false
		}
		parsed, err := symtab.Open(reader)
		return err == nil && matches(parsed)
	})
}

func (d Finder) first(paths []string, access Access, matches func(*os.File) bool) (*os.File, bool) {
	for found := range d.openEach(paths, access) {
		if found.err == nil {
			if matches(found.file) {
				return found.file, true
			}
			found.file.Close()
		}
	}
	return nil, false
}

type openResult struct {
	path string
	file *os.File
	err  error
}

// openEach tries each path in the process's filesystem, and then each in ours. The caller closes the files.
func (d Finder) openEach(paths []string, access Access) iter.Seq[openResult] {
	outside := func(path string) (*os.File, error) { return d.openOutside(path, access) }
	return func(yield func(openResult) bool) {
		for _, open := range []func(string) (*os.File, error){access.openInside, outside} {
			for _, path := range paths {
				if file, err := open(path); !yield(openResult{path, file, err}) {
					return
				}
			}
		}
	}
}

// openInside refuses a third party's file. A user can put any file at any path in a mount namespace of
// their own, and its names would be shown to everyone else who runs that program.
func (a Access) openInside(candidate string) (*os.File, error) {
	if a.Inside == nil {
		return nil, fs.ErrNotExist
	}
	file, err := a.Inside(candidate)
	if err != nil {
		return nil, err
	}
	if stat, err := foreign.Stat(int(file.Fd())); err != nil || stat.Uid != 0 && stat.Uid != a.Owner {
		file.Close()
		return nil, fs.ErrPermission
	}
	return file, nil
}

func (d Finder) openOutside(candidate string, access Access) (*os.File, error) {
	clean := filepath.Clean(candidate)
	contains := func(dir string) bool { return strings.HasPrefix(clean, filepath.Clean(dir)+"/") }
	open := access.Outside
	if slices.ContainsFunc(d.dirs(), contains) {
		open, candidate = access.System, clean
	}
	if open == nil {
		return nil, fs.ErrNotExist
	}
	return open(candidate)
}

func (d Finder) dirs() []string { return append(slices.Clone(d.Dirs), systemDir) }

// debugLink reads .gnu_debuglink: a file name, padding to four bytes, and a CRC.
func debugLink(f *elf.File) (name string, crc uint32) {
	const maxSize = 512
	section := f.Section(".gnu_debuglink")
	if section == nil || section.Size > maxSize {
		return "", 0
	}
	data, err := section.Data()
	link, _, _ := bytes.Cut(data, []byte{0})
	crcAt := (len(link) + 4) &^ 3
	if err != nil || crcAt+4 > len(data) || bytes.ContainsRune(link, '/') {
		return "", 0
	}
	return string(link), f.ByteOrder.Uint32(data[crcAt:])
}

func (d Finder) idPaths(want Target) (paths []string) {
	if id := want.BuildID; len(id) > 2 {
		for _, dir := range d.dirs() {
			paths = append(paths, filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug"))
		}
	}
	return paths
}

func (d Finder) linkedPaths(want Target, path string) (paths []string) {
	if want.link == "" {
		return nil
	}
	binaryDir := filepath.Dir(filepath.Join("/", path))
	linkDirs := []string{binaryDir, filepath.Join(binaryDir, ".debug")}
	for _, dir := range d.dirs() {
		linkDirs = append(linkDirs, filepath.Join(dir, binaryDir), dir)
		// A package may know as /lib what the kernel reports as /usr/lib.
		if merged, ok := strings.CutPrefix(binaryDir, "/usr/"); ok {
			linkDirs = append(linkDirs, filepath.Join(dir, merged))
		}
	}
	for _, dir := range linkDirs {
		// A link often has the binary's own name, and the binary has the right build id.
		if candidate := filepath.Join(dir, want.link); candidate != filepath.Clean(path) {
			paths = append(paths, candidate)
		}
	}
	return paths
}

func (t Target) matches(file *os.File) bool {
	reader, err := foreign.NewReader(file)
	if err != nil {
		return false
	}
	debug, err := symtab.Open(reader)
	if err != nil {
		return false
	}
	if debug.SectionByType(elf.SHT_SYMTAB) == nil && debug.Section(".debug_info") == nil && debug.Section(".zdebug_info") == nil {
		return false
	}
	if id := symtab.BuildID(debug); id != "" && t.BuildID != "" {
		return id == t.BuildID && t.Fits(debug)
	}
	return t.hasChecksum(file)
}

func (t Target) hasChecksum(file *os.File) bool {
	reader, err := foreign.NewReader(file)
	if err != nil {
		return false
	}
	info, err := reader.Stat()
	if err != nil || t.link == "" || info.Size() > maxChecksummed {
		return false
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, io.NewSectionReader(reader, 0, info.Size()))
	return err == nil && sum.Sum32() == t.crc
}
