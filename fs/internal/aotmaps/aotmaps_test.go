package aotmaps

import (
	"os"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/testdata/fakeview"
)

type budget struct {
	setting int64
	pool    collector.MemoryPool
}

func (b *budget) Memory() int64                    { return b.setting }
func (b *budget) MemoryPool() collector.MemoryPool { return b.pool }

func TestMapsComeOutOfTheSetting(t *testing.T) {
	const size = 1 << 20
	b, from := &budget{2000, fakeview.Pool(size)}, Source{Path: "../../../jit/aot/testdata/dumped.map", Open: os.Open}
	maps := Set{Budget: b}
	if err := maps.Load("a", from); refusal.CauseOf(err) != refusal.TooLarge || !strings.Contains(err.Error(), "higher memory=") {
		t.Errorf("in too little memory: %v", err)
	}
	b.setting = size
	for range 2 { // the second replaces the first
		if err := maps.Load("a", from); err != nil {
			t.Fatal(err)
		}
	}
	if m, _ := maps.Get("a"); b.pool.Size() != size-m.Bytes() {
		t.Errorf("a map of %d bytes leaves %d of %d", m.Bytes(), b.pool.Size(), size)
	}
	if err := maps.Delete("a"); err != nil || b.pool.Size() != size {
		t.Errorf("once it is deleted, %d of %d are left: %v", b.pool.Size(), size, err)
	}
}
