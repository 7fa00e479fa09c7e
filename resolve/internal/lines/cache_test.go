package lines

import (
	"os"
	"reflect"
	"testing"
	"time"
)

func TestCacheSparesReadingAgain(t *testing.T) {
	var cache Cache
	began := time.Now() // as of which nothing has expired, however slow the machine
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
	if held := cache.Expire(began, cacheBytes); held > cacheBytes || held < cacheBytes/2 {
		t.Errorf("a full cache holds %d bytes", held)
	}
	if held := cache.Expire(time.Now().Add(2*cacheTTL), cacheBytes); held != 0 || check(small, path, "small") != first {
		t.Errorf("%d bytes outlive their time", held)
	}
}

func TestASectionIsInflatedOnceAndOnlyAsFarAsNeeded(t *testing.T) {
	library, debug := libc(t)
	vaddrs := sample(instructions(t, library), 40)
	want := lookup(t, Options{}, debug, vaddrs)
	cached, total := Options{Cache: new(Cache)}, 0
	for i, vaddr := range vaddrs {
		closed := false
		f, size := openWatched(t, debug, func(bytes int) {
			if total += bytes; closed {
				t.Error("the file of an earlier lookup was read")
			}
		})
		got, err := cached.Lookup(t.Context(), f, []uint64{vaddr})
		if closed = true; err != nil || !reflect.DeepEqual(got[0], want[i]) {
			t.Errorf("%#x: got %v, %v; want %v", vaddr, got, err, want[i])
		}
		if i == 2 && total > size/3 || total > size {
			t.Fatalf("%d lookups read %d of %d bytes", i+1, total, size)
		}
	}
}

func TestAFailedReadIsNotCached(t *testing.T) {
	g := generated{units: 4, functions: 500, compressed: true}
	path, cached := g.write(t), Options{Cache: new(Cache)}
	vaddrs, want := g.probes(20)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	cut := open(t, path)
	if err := os.Truncate(path, int64(len(whole)/3)); err != nil {
		t.Fatal(err)
	}
	if _, err := cached.Lookup(t.Context(), cut, vaddrs); err == nil {
		t.Error("a third of the file gave no error")
	}
	if err := os.WriteFile(path, whole, 0o600); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(lookup(t, cached, path, vaddrs), want) {
		t.Error("wrong frames once the file is whole")
	}
}
