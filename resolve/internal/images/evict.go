package images

import (
	"cmp"
	"slices"
	"time"

	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	unusedLife    = 10 * time.Minute
	unnamedLife   = time.Hour       // longer, as a debug file can rename an image's samples only while it is loaded
	recentUse     = 5 * time.Second // an image used since then would only be loaded again at once
	fewSitesBytes = 4 << 20
	goSiteBytes   = 450 // a Go site has its own rule, names and inlined frames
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

// awaitingLines chooses, last in the list first, the images whose samples would lose their lines if they were dropped
// now. Without this, a compiler's large tables would evict the program that it has just built.
func awaitingLines(list []usage, room int) map[*Image]bool {
	chosen := map[*Image]bool{}
	for _, u := range slices.Backward(list) {
		if u.WithoutLines > 0 {
			if size := u.siteBytes + u.Tables.Bytes(); size <= room {
				chosen[u.image], room = true, room-size
			}
		}
	}
	return chosen
}

func evict(loaded *loadedSet, now time.Time, budget int) (total int, unloaded bool) {
	var list []usage
	users, siteBytes := map[*tables.Tables]int{}, 0
	for _, im := range loaded.all() {
		u := measure(im, now)
		list = append(list, u)
		total, siteBytes = total+u.siteBytes, siteBytes+u.siteBytes
		if users[u.Tables]++; users[u.Tables] == 1 {
			total += u.Tables.Bytes()
		}
	}
	slices.SortFunc(list, func(a, b usage) int { return cmp.Compare(a.lastUsed.UnixNano(), b.lastUsed.UnixNano()) })
	spared := awaitingLines(list, budget/4)
	for _, u := range list {
		idle, life := now.Sub(u.lastUsed), unusedLife
		if u.LacksDebugFile(false) {
			life = unnamedLife
		}
		if (total <= budget || spared[u.image]) && idle < life {
			continue
		}
		if idle < recentUse {
			// Sites that are made again are new to the stores too, which costs more than keeping a few does.
			if u.siteBytes > budget/8 || siteBytes > max(budget/2, fewSitesBytes) {
				total, siteBytes = total-u.siteBytes, siteBytes-u.siteBytes
				dropSites(u.image)
			}
			continue
		}
		total, siteBytes = total-u.siteBytes, siteBytes-u.siteBytes
		if users[u.Tables]--; users[u.Tables] == 0 {
			total -= u.Tables.Bytes()
		}
		loaded.remove(u.image)
		unload(u.image)
		unloaded = true
	}
	return total, unloaded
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
