package session

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/refusal"
)

func TestASessionIsRefusedCachedOrDroppedAsMemoryAllows(t *testing.T) {
	d, pool := NewDir(t.TempDir()), new(memory.Pool)
	pool.SetCache(d.TrimCache)
	must(t, d.Save("s", sample(t), false, 0))
	whole, err := NewDir(d.path).Open("s", nil)
	must(t, err)
	size := whole.bytes()
	open := func() (s *Session, err error) {
		err = pool.Run(t.Context(), func(lease *memory.Lease) (err error) {
			s, err = d.Open("s", lease)
			return err
		})
		return s, err
	}

	pool.SetSetting(2 * size)
	_, err = open()
	refused(t, err, refusal.NoResources, "s.proffs", "higher memory=", "proffs cat")

	pool.SetSetting(3 * size)
	first, err := open()
	must(t, err)
	if again, _ := open(); again != first || describe(first) != version1Rows {
		t.Error("with a higher setting, the session changed or was read twice")
	}

	must(t, pool.Run(t.Context(), func(other *memory.Lease) error { return other.Expect(2*size + size/2) }))
	if again, err := open(); err != nil || again == first {
		t.Errorf("it stayed in the cache while a report needed the memory: %v", err)
	}

	pool.SetSetting(2 * size)
	_, err = open()
	refused(t, err, refusal.NoResources, "higher memory=")
}
