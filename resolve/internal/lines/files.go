package lines

import (
	"bytes"
	"crypto/md5"
	"io"
	"io/fs"
	"path"
)

// Stamp is what a build recorded about a source file. Whatever it did not record is zero.
// Clang and rustc record an MD5 in DWARF 5; GCC records nothing.
type Stamp struct {
	sum      [md5.Size]byte
	size     uint64
	modified uint64 // Unix seconds
}

// Differs reports whether source, read from its present position, is known not to be the file that was compiled.
// The time counts only if nothing better was recorded, since copying a file changes it.
func (s Stamp) Differs(source fs.File) (bool, error) {
	if s.sum != [md5.Size]byte{} {
		sum := md5.New()
		if _, err := io.Copy(sum, source); err != nil {
			return false, err
		}
		return !bytes.Equal(sum.Sum(nil), s.sum[:]), nil
	}
	info, err := source.Stat()
	if err != nil {
		return false, err
	}
	if s.size != 0 {
		return uint64(info.Size()) != s.size, nil
	}
	return s.modified != 0 && uint64(info.ModTime().Unix()) != s.modified, nil
}

// sourceFile is a file that a frame mentions.
type sourceFile struct {
	parts [3]*lazyString // the compile directory, the file's directory and its name; any may be nil
	stamp Stamp
	path  string
}

// noFile is an index that no line table has.
const noFile = ^uint64(0)

// path joins the parts, after readStrings. It is "" for nil.
func (s *search) path(f *sourceFile) string {
	if f == nil || f.parts[2] == nil || f.parts[2].value == "" {
		return ""
	}
	if f.path == "" {
		for _, part := range f.parts {
			if part != nil && path.IsAbs(part.value) {
				f.path = path.Clean(part.value)
			} else if part != nil {
				f.path = path.Join(f.path, part.value)
			}
		}
		s.chargeMemory(len(f.path))
	}
	return f.path
}

// fileLists are the directories and files of one line table. The space is reused for the next.
type fileLists struct {
	version            uint16
	directories, files []listedFile
}

type listedFile struct {
	name      value
	directory uint64
	stamp     Stamp
}

// What a column of a DWARF 5 list holds.
const (
	columnPath = iota + 1
	columnDirectory
	columnTime
	columnSize
	columnMD5
)

func (l *fileLists) read(r *section, f format) {
	l.version = f.version
	if f.version >= 5 {
		l.directories = readList(r, f, l.directories[:0])
		l.files = readList(r, f, l.files[:0])
	} else {
		l.directories = readListV4(r, f, l.directories[:0], false)
		l.files = readListV4(r, f, l.files[:0], true)
	}
}

// extend appends an empty element, reusing the name buffer of the element that was there before.
func extend(list []listedFile) ([]listedFile, *listedFile) {
	n := len(list)
	if n == maxFiles {
		fail("a line table has over %d files", maxFiles)
	}
	if n == cap(list) {
		list = append(list, listedFile{})
	}
	list = list[:n+1]
	list[n] = listedFile{name: value{bytes: list[n].name.bytes}}
	return list, &list[n]
}

func readList(r *section, f format, list []listedFile) []listedFile {
	columns := make([]struct{ content, form uint64 }, r.byte())
	for i := range columns {
		columns[i].content, columns[i].form = r.uleb(), r.uleb()
	}
	var v value
	for range r.uleb() {
		var file *listedFile
		list, file = extend(list)
		r.chargeWork(1 + len(columns)) // columns may take no bytes
		for _, column := range columns {
			switch {
			case column.content == columnPath:
				f.read(r, column.form, &file.name)
			case column.content == columnMD5 && column.form == formData16:
				for i := range file.stamp.sum {
					file.stamp.sum[i] = r.byte()
				}
			default:
				if f.read(r, column.form, &v); v.class == constant {
					file.set(column.content, v.number)
				}
			}
		}
	}
	return list
}

func (f *listedFile) set(column, number uint64) {
	switch column {
	case columnDirectory:
		f.directory = number
	case columnTime:
		f.stamp.modified = number
	case columnSize:
		f.stamp.size = number
	}
}

// readListV4 reads a list of DWARF 4 or before, whose indexes start at 1.
func readListV4(r *section, f format, list []listedFile, ofFiles bool) []listedFile {
	list, _ = extend(list)
	for {
		longer, file := extend(list)
		if f.read(r, formString, &file.name); len(file.name.bytes) == 0 {
			return longer[:len(list)]
		}
		if list = longer; ofFiles {
			file.directory, file.stamp.modified, file.stamp.size = r.uleb(), r.uleb(), r.uleb()
		}
	}
}

// file returns nil if the table has none at index.
func (l *fileLists) file(t *lineTable, index uint64) *sourceFile {
	if index >= uint64(len(l.files)) || l.files[index].name.class == absent {
		return nil
	}
	u, listed := t.unit, &l.files[index]
	u.file.chargeMemory(recordBytes)
	compDir, directory := t.compDir, (*lazyString)(nil)
	if l.version >= 5 && len(l.directories) > 0 {
		// Directory 0 is the compile directory again, and may be relative: it must not be joined to itself.
		if first := u.requestString(&l.directories[0].name); first != nil {
			compDir = first
		}
	}
	if listed.directory > 0 && listed.directory < uint64(len(l.directories)) {
		directory = u.requestString(&l.directories[listed.directory].name)
	}
	return &sourceFile{parts: [3]*lazyString{compDir, directory, u.requestString(&listed.name)}, stamp: listed.stamp}
}
