package lines

import (
	"reflect"
	"testing"
	"time"
)

func TestCacheSparesReadingAgain(t *testing.T) {
	var cache Cache
	read := 0
	check := func(g generated, path, version string) int {
		t.Helper()
		f, _ := openWatched(t, path, func(bytes int) { read += bytes })
		read = 0
		vaddrs, want := g.probes(50)
		if got, err := (Options{Cache: &cache, Version: version}).Lookup(t.Context(), f, vaddrs); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: wrong frames, or %v", version, err)
		}
		return read
	}
	small, other := generated{units: 4, functions: 200, compressed: true}, generated{units: 3, functions: 100, compressed: true}
	path := small.write(t)
	first := check(small, path, "small")
	check(other, other.write(t), "other")
	if again := check(small, path, "small"); again > first/20 {
		t.Errorf("read %d bytes at first, and then %d", first, again)
	}

	large := generated{units: 15, functions: 1000, compressed: true}
	largePath := large.write(t)
	for _, version := range []string{"a", "b", "c", "d"} {
		check(large, largePath, version)
	}
	if held := cache.Expire(time.Now(), cacheBytes); held > cacheBytes || held < cacheBytes/2 {
		t.Errorf("a full cache holds %d bytes", held)
	}
	if held := cache.Expire(time.Now().Add(2*cacheLife), cacheBytes); held != 0 || check(small, path, "small") != first {
		t.Errorf("%d bytes outlive their time", held)
	}
}
