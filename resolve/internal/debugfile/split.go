package debugfile

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// SplitFiles finds the .dwo and .dwp files of the binary that its process knows as path, with the same rights as Find.
func (d Finder) SplitFiles(path string, access Access) lines.SplitFiles {
	return splitFiles{d, access, filepath.Join("/", path)}
}

type splitFiles struct {
	finder Finder
	access Access
	binary string
}

// Packages looks beside the binary, and then in the debug directories.
func (s splitFiles) Packages() iter.Seq[lines.SplitFile] {
	dwp := s.binary + ".dwp"
	paths := []string{dwp}
	for _, dir := range s.finder.dirs() {
		paths = append(paths, filepath.Join(dir, dwp), filepath.Join(dir, filepath.Base(dwp)))
	}
	return s.open(paths)
}

// Objects looks where the compiler wrote the file, beside the binary, and then in the debug directories.
func (s splitFiles) Objects(compDir, name string) iter.Seq[lines.SplitFile] {
	if name == "" || len(compDir)+len(name) > unix.PathMax {
		return s.open(nil)
	}
	written := name
	if !filepath.IsAbs(name) {
		written = filepath.Join(compDir, name)
	}
	var paths []string
	if filepath.IsAbs(written) {
		paths = append(paths, written)
	}
	for _, dir := range append([]string{filepath.Dir(s.binary)}, s.finder.dirs()...) {
		for _, relative := range []string{written, name, filepath.Base(name)} {
			if path := filepath.Join(dir, relative); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return s.open(paths)
}

func (s splitFiles) open(paths []string) iter.Seq[lines.SplitFile] {
	return func(yield func(lines.SplitFile) bool) {
		for found := range s.finder.openEach(paths, s.access) {
			if errors.Is(found.err, fs.ErrNotExist) || errors.Is(found.err, unix.ENOTDIR) {
				continue
			}
			file := lines.SplitFile{Path: found.path, Err: found.err}
			if found.err == nil {
				file = parseSplitFile(found.path, found.file)
			}
			if !yield(file) {
				return
			}
		}
	}
}

func parseSplitFile(path string, file *os.File) lines.SplitFile {
	parsed := lines.SplitFile{Path: path, Closer: file}
	reader, err := foreign.NewReader(file)
	if err == nil {
		parsed.ELF, err = symtab.Open(reader)
	}
	if err != nil {
		file.Close()
		return lines.SplitFile{Path: path, Err: err}
	}
	return parsed
}
