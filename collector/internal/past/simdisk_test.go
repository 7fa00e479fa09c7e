package past

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/proffs/proffs/collector/internal/past/file"
)

// simDisk is a filesystem that keeps, in a power cut, only what has been synced and some of the rest.
type simDisk struct {
	now, durable map[string]*inode
	// fault is asked before each change.
	fault   func() error
	written int
}

type inode struct {
	data   []byte
	synced int
	isDir  bool
}

var errPowerCut = errors.New("the power is off")

func newSimDisk() *simDisk {
	return &simDisk{now: map[string]*inode{}, durable: map[string]*inode{}, fault: func() error { return nil }}
}

// cutPower treats each name by itself, which is harsher than any real filesystem.
func (d *simDisk) cutPower(r *rand.Rand) {
	names := maps.Clone(d.now)
	maps.Copy(names, d.durable)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		n := d.durable[name]
		if r.IntN(2) == 0 {
			n = d.now[name]
		}
		if delete(d.durable, name); n != nil && (path.Dir(name) == "." || d.durable[path.Dir(name)] != nil) {
			kept := n.synced + r.IntN(len(n.data)-n.synced+1)
			data := append(slices.Clone(n.data[:kept]), make([]byte, r.IntN(len(n.data)-kept+1))...)
			d.durable[name] = &inode{data, len(data), n.isDir}
		}
	}
	d.now = maps.Clone(d.durable)
}

func (d *simDisk) List(dir string, _ bool) (entries []file.Entry, err error) {
	if dir != "." && d.now[dir] == nil {
		return nil, fs.ErrNotExist
	}
	for name, n := range d.now {
		if path.Dir(name) == dir {
			entries = append(entries, file.Entry{Name: path.Base(name), Size: int64(len(n.data)), IsDir: n.isDir})
		}
	}
	return entries, nil
}

func (d *simDisk) Read(name string, offset, length int64) ([]byte, error) {
	n := d.now[name]
	if n == nil {
		return nil, fs.ErrNotExist
	}
	data := n.data[min(offset, int64(len(n.data))):]
	return slices.Clone(data[:min(length, int64(len(data)))]), nil
}

func (d *simDisk) Create(name string, data []byte) error {
	if err := d.fault(); err != nil {
		return err
	}
	d.now[name] = new(inode)
	return d.Append(name, data)
}

func (d *simDisk) Append(name string, data []byte) error {
	n, err := d.now[name], d.fault()
	if n == nil {
		return fs.ErrNotExist
	} else if err != nil {
		data = data[:len(data)/2]
	}
	n.data, d.written = append(n.data, data...), d.written+len(data)
	return err
}

func (d *simDisk) Sync(name string) error {
	if err := d.fault(); err != nil {
		return err
	}
	if n := d.now[name]; n != nil && !n.isDir {
		n.synced = len(n.data)
		return nil
	}
	maps.DeleteFunc(d.durable, func(entry string, _ *inode) bool { return path.Dir(entry) == name })
	for entry, n := range d.now {
		if path.Dir(entry) == name {
			d.durable[entry] = n
		}
	}
	return nil
}

func (d *simDisk) Rename(from, to string) error {
	err := d.fault()
	if err == nil {
		d.now[to] = d.now[from]
		delete(d.now, from)
	}
	return err
}

func (d *simDisk) Remove(name string) error {
	if d.now[name] == nil {
		return fs.ErrNotExist
	} else if entries, _ := d.List(name, false); len(entries) > 0 {
		return errors.New("directory not empty")
	}
	err := d.fault()
	if err == nil {
		delete(d.now, name)
	}
	return err
}

func (d *simDisk) Mkdir(name string) error {
	if d.now[name] == nil {
		d.now[name] = &inode{isDir: true}
	}
	return nil
}

// withLevel returns the paths of the files of a level, in order.
func (d *simDisk) withLevel(extension string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.now)), func(name string) bool { return path.Ext(name) != extension })
}
