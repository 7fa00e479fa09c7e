package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Disk is the calls that the past makes on its directory, whose names are relative to that. Tests simulate power cuts through it.
type Disk interface {
	// List returns a directory's entries, in any order. Sizes cost a call for each, so they are 0 unless asked for.
	List(dir string, sizes bool) ([]Entry, error)
	// Read returns up to length bytes.
	Read(name string, offset, length int64) ([]byte, error)
	// Create writes a new file in place of any old one.
	Create(name string, data []byte) error
	Append(name string, data []byte) error
	// Sync makes a file's content last, or a directory's entries.
	Sync(name string) error
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(name string) error
	// Mkdir makes a directory, with those above it.
	Mkdir(name string) error
}

// Entry is a name in a directory.
type Entry struct {
	Name  string
	Size  int64
	IsDir bool
}

// OSDisk is a real directory.
type OSDisk string

func (d OSDisk) path(name string) string { return filepath.Join(string(d), name) }

// List leaves out what is neither a directory nor a regular file, such as a FIFO, which would hang a reader.
func (d OSDisk) List(dir string, sizes bool) ([]Entry, error) {
	found, err := os.ReadDir(d.path(dir))
	entries := make([]Entry, 0, len(found))
	for _, f := range found {
		entry := Entry{Name: f.Name(), IsDir: f.IsDir()}
		if !f.IsDir() && !f.Type().IsRegular() {
			continue
		} else if sizes {
			info, err := f.Info()
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			entry.Size = info.Size()
		}
		entries = append(entries, entry)
	}
	return entries, err
}

// Read implements Disk.
func (d OSDisk) Read(name string, offset, length int64) ([]byte, error) {
	f, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(min(length, info.Size()-offset), 0))
	n, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// Create implements Disk.
func (d OSDisk) Create(name string, data []byte) error {
	return os.WriteFile(d.path(name), data, 0o600)
}

// Append implements Disk.
func (d OSDisk) Append(name string, data []byte) error {
	f, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// Sync implements Disk.
func (d OSDisk) Sync(name string) error {
	f, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Rename implements Disk.
func (d OSDisk) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Remove implements Disk.
func (d OSDisk) Remove(name string) error { return os.Remove(d.path(name)) }

// Mkdir implements Disk.
func (d OSDisk) Mkdir(name string) error { return os.MkdirAll(d.path(name), 0o700) }
