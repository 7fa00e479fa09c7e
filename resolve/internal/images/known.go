package images

import (
	"maps"
	"os"
	"sync"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/filewatch"
	"github.com/proffs/proffs/resolve/internal/rights"
)

// maxKnown bounds each kind of entry, and with that our share of the user's inotify watches.
const maxKnown = 2048

// knownFiles leads from a new mapping to the image that its file was read into before, with no reading: by a watch on
// the file, or where there can be none, by a stat.
type knownFiles struct {
	mu      sync.Mutex // guards the rest
	watcher *filewatch.Watcher
	watched map[watchKey]*watchedFile
	stamped map[stampKey]*Image
}

type watchKey struct {
	elffile.FileID
	audience rights.Key
}

type watchedFile struct {
	image       *Image
	watch       *filewatch.Watch
	since, used jit.Time // the mapping that it was checked for, and the latest
}

type stampKey struct {
	path     string
	stamp    elffile.Stamp
	audience rights.Key
}

func newKnownFiles() *knownFiles {
	return &knownFiles{watcher: filewatch.New(), watched: map[watchKey]*watchedFile{}, stamped: map[stampKey]*Image{}}
}

// byWatch returns nil unless the file has not been written between an earlier mapping and this one. It never blocks.
func (k *knownFiles) byWatch(id elffile.Identity, audience rights.Key) *Image {
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.watched[watchKey{id.FileID, audience}]
	if known == nil || id.MappedAt < known.since {
		return nil
	}
	if state := k.watcher.State(known.watch, id.MappedAt); state == filewatch.Changed || state == filewatch.Deleted && id.Generation == 0 {
		return nil
	}
	known.used = max(known.used, id.MappedAt)
	return known.image
}

func (k *knownFiles) byStamp(path string, b *elffile.File, audience rights.Key) *Image {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.stamped[stampKey{path, b.Stamp(), audience}]
}

// add records that a mapping, whose file is b, is named by an image. It blocks.
func (k *knownFiles) add(id elffile.Identity, b *elffile.File, audience rights.Key, im *Image) {
	var watch *filewatch.Watch
	if id.BuildID == "" && !im.memfd && b.OSFile() != nil && filewatch.Watchable(b.OSFile()) {
		watch = k.startWatch(b.OSFile())
	}
	sound, stamp := b.ReadError() == nil, b.Stamp() // a write before the watch began shows here
	k.mu.Lock()
	defer k.mu.Unlock()
	if sound && b.Settled() {
		if len(k.stamped) >= maxKnown {
			clear(k.stamped)
		}
		k.stamped[stampKey{id.Path, stamp, audience}] = im
	}
	switch key := (watchKey{id.FileID, audience}); {
	case watch == nil:
	case !sound:
		k.watcher.Remove(watch)
	default:
		fresh := &watchedFile{im, watch, id.MappedAt, id.MappedAt}
		if old := k.watched[key]; old != nil {
			if old.watch == watch && old.image == im {
				fresh.since = min(fresh.since, old.since)
			}
			k.watcher.Remove(old.watch)
		}
		k.watched[key] = fresh
	}
}

func (k *knownFiles) startWatch(file *os.File) *filewatch.Watch {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.watched) >= maxKnown {
		return nil
	}
	return k.watcher.Add(file)
}

// expire forgets the files whose images are unloaded, and those that are not likely to be mapped again.
func (k *knownFiles) expire(isLoaded func(*Image) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now, life := jit.Now(), unusedLife
	if len(k.watched) >= maxKnown/2 {
		life = recentUse
	}
	maps.DeleteFunc(k.stamped, func(_ stampKey, im *Image) bool { return !isLoaded(im) })
	for key, known := range k.watched {
		idle := time.Duration(now - known.used)
		if !isLoaded(known.image) || idle > life || idle > recentUse && k.watcher.State(known.watch, now) != filewatch.Unchanged {
			k.watcher.Remove(known.watch)
			delete(k.watched, key)
		}
	}
}

func (k *knownFiles) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watcher.Close()
}
