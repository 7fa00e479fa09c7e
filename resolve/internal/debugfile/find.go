// Package debugfile finds the separate debug file of an ELF binary, and opens
// files safely at paths that a profiled process controls.
//
// It looks where GDB does: in .build-id trees, then under the name in the
// binary's .gnu_debuglink section. A file counts only if it is shown to belong
// to the binary, by its build id or by the link's checksum.
package debugfile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	systemDir = "/usr/lib/debug"
	// maxChecksummed is the largest file read whole for want of a build id.
	maxChecksummed = 2 << 30
)

// A Finder looks for debug files. Its zero value searches /usr/lib/debug.
type Finder struct {
	Dirs []string // searched before /usr/lib/debug
}

// Find opens the debug file of f, which its process knows as path. It searches
// inside root (see [OpenRegular]), and then in our own filesystem. The user
// owner owns f.
func (d Finder) Find(f *elf.File, owner uint32, root, path string) (*os.File, bool) {
	want := identity{buildID: symtab.BuildID(f), owner: owner}
	want.link, want.crc = debugLink(f)
	return d.find(want, root, path)
}

// FindByID is Find for a binary that is gone.
func (d Finder) FindByID(buildID string) (*os.File, bool) {
	return d.find(identity{buildID: buildID}, "", "")
}

func (d Finder) find(want identity, root, path string) (*os.File, bool) {
	places := d.places(want, path)
	for _, root := range slices.Compact([]string{root, ""}) {
		for _, place := range places {
			file, err := OpenRegular(root, place)
			if err != nil {
				continue
			}
			trusted := root == "" && !isBeside(place, path)
			if (trusted || want.mayUse(file, place)) && want.matches(file) {
				return file, true
			}
			file.Close()
		}
	}
	return nil, false
}

// identity is what a binary says of its debug file. Any part may be missing.
type identity struct {
	buildID string
	link    string
	crc     uint32
	owner   uint32 // of the binary
}

func isBeside(place, path string) bool {
	dir, home := filepath.Dir(place), filepath.Dir(filepath.Join("/", path))
	return dir == home || dir == filepath.Join(home, ".debug")
}

// mayUse judges a file beside the binary or inside its process's root, where the binary's owner could put a link to a
// file that is closed to them. Another's file must be open to all, and be at that very place.
func (want identity) mayUse(file *os.File, place string) bool {
	if want.owner == 0 {
		return true
	}
	reader, err := foreign.NewReader(file)
	if err != nil {
		return false
	}
	info, err := reader.Stat()
	if err != nil {
		return false
	}
	actual, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	public := info.Mode()&0o004 != 0 && err == nil && actual == place
	return public || info.Sys().(*syscall.Stat_t).Uid == want.owner
}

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

func (d Finder) places(want identity, path string) []string {
	dirs := append(slices.Clone(d.Dirs), systemDir)
	var places []string
	if id := want.buildID; len(id) > 2 {
		for _, dir := range dirs {
			places = append(places, filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug"))
		}
	}
	if want.link == "" {
		return places
	}
	home := filepath.Dir(filepath.Join("/", path))
	homes := []string{home, filepath.Join(home, ".debug")}
	for _, dir := range dirs {
		homes = append(homes, filepath.Join(dir, home), dir)
		// A package may know as /lib what the kernel reports as /usr/lib.
		if merged, ok := strings.CutPrefix(home, "/usr/"); ok {
			homes = append(homes, filepath.Join(dir, merged))
		}
	}
	for _, home := range homes {
		// A link often has the binary's own name, and the binary has the right build id.
		if place := filepath.Join(home, want.link); place != filepath.Clean(path) {
			places = append(places, place)
		}
	}
	return places
}

func (want identity) matches(file *os.File) bool {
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
	if id := symtab.BuildID(debug); id != "" && want.buildID != "" {
		return id == want.buildID
	}
	info, err := reader.Stat()
	if err != nil || want.link == "" || info.Size() > maxChecksummed {
		return false
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, io.NewSectionReader(reader, 0, info.Size()))
	return err == nil && sum.Sum32() == want.crc
}
