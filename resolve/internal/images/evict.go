package images

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/spill"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	unusedLife    = 10 * time.Minute
	unnamedLife   = time.Hour       // longer, as a debug file can rename an image's samples only while it is loaded
	recentUse     = 5 * time.Second // an image used since then would only be loaded again at once
	fewSitesBytes = 4 << 20
	keptOnDisk    = spill.MaxDiskBytes / 4 // from here on, images that are not in use are unloaded for their tables on disk
	goSiteBytes   = 450                    // a Go site has its own rule, names and inlined frames
)

// SoonEvicted reports whether the image has gone unused for half of the time that it is kept.
func (s Status) SoonEvicted(now time.Time) bool { return !s.used && now.Sub(s.lastUsed) > unusedLife/2 }

// usage is what a loaded image costs, and when it was last of use.
type usage struct {
	Status
	image     *Image
	siteBytes int
}

func measure(im *Image, now time.Time) usage {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.used {
		im.used, im.lastUsed = false, now
	}
	each := sites.Bytes
	if im.tables != nil && im.tables.Go != nil {
		each = goSiteBytes
	}
	return usage{im.lockedStatus(), im, each * (im.sites.Len() + 2)}
}

// eviction is one round of bringing the images within their budget.
type eviction struct {
	now    time.Time
	budget int
	list   []usage // least recently used first
	users  map[*tables.Tables]int
	sizes  map[*tables.Tables]tables.Size
	spared map[*Image]bool

	total, siteBytes, disk int
	spilling               int // no longer in total, though still in memory
}

func measureAll(loaded *loadedSet, now time.Time, budget int) *eviction {
	e := &eviction{now: now, budget: budget, users: map[*tables.Tables]int{}, sizes: map[*tables.Tables]tables.Size{}}
	for _, im := range loaded.all() {
		u := measure(im, now)
		e.list = append(e.list, u)
		e.total, e.siteBytes = e.total+u.siteBytes, e.siteBytes+u.siteBytes
		if e.users[u.Tables]++; e.users[u.Tables] == 1 {
			size := u.Tables.Size()
			e.sizes[u.Tables] = size
			e.total, e.siteBytes, e.disk = e.total+size.Memory(), e.siteBytes+size.Names, e.disk+size.Disk
		}
	}
	slices.SortFunc(e.list, func(a, b usage) int { return cmp.Compare(a.lastUsed.UnixNano(), b.lastUsed.UnixNano()) })
	e.spareThoseAwaitingLines()
	return e
}

// spareThoseAwaitingLines chooses, latest first, the images whose samples would lose their lines if they were dropped
// now. Without this, a compiler's large tables would evict the program that it has just built.
func (e *eviction) spareThoseAwaitingLines() {
	e.spared = map[*Image]bool{}
	room := e.budget / 4
	for _, u := range slices.Backward(e.list) {
		if size := u.siteBytes + e.sizes[u.Tables].Memory(); u.WithoutLines > 0 && size <= room {
			e.spared[u.image], room = true, room-size
		}
	}
}

func (e *eviction) isOver() bool { return e.total > e.budget }

func (e *eviction) inUse(u usage) bool { return e.now.Sub(u.lastUsed) < recentUse }

// unloadIdle unloads the images that have long been unused, and then the least recently used while they take too much.
func (e *eviction) unloadIdle(loaded *loadedSet) (unloaded bool) {
	before := len(e.list)
	e.list = slices.DeleteFunc(e.list, func(u usage) bool {
		size, life := e.sizes[u.Tables], unusedLife
		if u.LacksDebugFile(false) {
			life = unnamedLife
		}
		inTheWay := e.isOver() && !e.spared[u.image] || e.disk > keptOnDisk && size.Disk > 0
		if e.inUse(u) || !inTheWay && e.now.Sub(u.lastUsed) < life {
			return false
		}
		e.total, e.siteBytes = e.total-u.siteBytes, e.siteBytes-u.siteBytes
		if e.users[u.Tables]--; e.users[u.Tables] == 0 {
			e.total, e.siteBytes, e.disk = e.total-size.Memory(), e.siteBytes-size.Names, e.disk-size.Disk
			delete(e.sizes, u.Tables)
		}
		loaded.remove(u.image)
		unload(u.image)
		return true
	})
	return len(e.list) < before
}

// shrinkTheRest takes from the images in use, for as long as they are over the budget. It returns the tables that are to go to disk.
// Sites that are made again are new to the stores too, which costs more than keeping a few does.
func (e *eviction) shrinkTheRest() (toSpill []*tables.Tables) {
	if !e.isOver() {
		return nil
	}
	slices.SortFunc(e.list, func(a, b usage) int { return cmp.Compare(b.siteBytes, a.siteBytes) })
	e.dropSitesWhile(func(usage) bool { return e.siteBytes > max(e.budget/2, min(e.budget, fewSitesBytes)) })
	largestFirst := slices.SortedFunc(maps.Keys(e.sizes), func(a, b *tables.Tables) int {
		return cmp.Compare(e.sizes[b].Arrays+e.sizes[b].Code, e.sizes[a].Arrays+e.sizes[a].Code)
	})
	for _, t := range largestFirst {
		size := e.sizes[t]
		if e.isOver() && size.Arrays > 0 {
			toSpill = append(toSpill, t)
			e.total, e.spilling = e.total-size.Arrays, e.spilling+size.Arrays
		}
		if e.isOver() && size.Code > 0 {
			t.Shapes.Forget()
			e.total -= size.Code
		}
	}
	e.dropSitesWhile(func(u usage) bool { return u.siteBytes+e.sizes[u.Tables].Names > e.budget/8 })
	return toSpill
}

func (e *eviction) dropSitesWhile(tooMany func(usage) bool) {
	for i, u := range e.list {
		if size := e.sizes[u.Tables]; e.isOver() && !e.spared[u.image] && tooMany(u) {
			freed := u.siteBytes + size.Names
			e.total, e.siteBytes, e.list[i].siteBytes, size.Names = e.total-freed, e.siteBytes-freed, 0, 0
			e.sizes[u.Tables] = size
			dropSites(u.image)
			u.Tables.ForgetNames()
		}
	}
}

// room returns the memory for new tables. It counts on evicting some idle images, or a full cache would send all new ones to disk.
func (e *eviction) room() int {
	idle := 0
	for _, u := range e.list {
		if !e.inUse(u) && !e.spared[u.image] {
			idle += u.siteBytes + e.sizes[u.Tables].Memory()/e.users[u.Tables]
		}
	}
	return e.budget - e.total - e.spilling + min(idle, e.budget/2)
}

func dropSites(im *Image) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.sites, im.withoutLines, im.withoutInlines = sites.Table{}, nil, nil
}

func unload(im *Image) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.tables, im.failure, im.sites, im.withoutLines, im.unnamed = nil, nil, sites.Table{}, nil, false
	im.withoutInlines = nil
}
