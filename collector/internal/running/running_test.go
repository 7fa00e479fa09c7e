package running

import "testing"

type count int

func (count) Bytes() int { return 8 }

// A reader with an older snapshot may come second.
func TestASumIsNotFoundByASnapshotThatLacksItsRowsOrTasks(t *testing.T) {
	var sums Sums
	Keep(&sums, Selection{TaskCount: 6}, 100, count(1), 1<<10)
	for _, c := range []struct {
		tasks, rows int
		want        bool
	}{{6, 100, true}, {7, 101, true}, {6, 99, false}, {5, 100, false}} {
		if _, _, found := Find[count](&sums, Selection{TaskCount: c.tasks}, c.rows); found != c.want {
			t.Errorf("with %d tasks and %d rows, found is %v", c.tasks, c.rows, found)
		}
	}
}
