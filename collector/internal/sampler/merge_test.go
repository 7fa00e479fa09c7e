package sampler

import (
	"math/rand/v2"
	"testing"
)

// times is a stream whose records are only their times.
type times struct{ left []Time }

func (s *times) Poll() (Time, bool) {
	if len(s.left) == 0 {
		return 0, false
	}
	return s.left[0], true
}

func (s *times) Next() (Time, bool) {
	s.left = s.left[1:]
	return s.Poll()
}

func (*times) Apply() {}
func (*times) Lose()  {}

func TestMergeGivesEveryRecordInOrder(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		streams := make([]Stream, 1+random.IntN(9))
		for i := range streams {
			streams[i] = &times{}
		}
		var merger Merger
		writtenTo, due := map[Time]Stream{}, Time(1)
		for now := Time(1); now < 3000; now++ {
			stream := streams[random.IntN(len(streams))].(*times)
			stream.left, writtenTo[now] = append(stream.left, now), stream
			if random.IntN(10) > 0 {
				continue
			}
			until := now - Time(random.IntN(4))
			merger.Drain(streams, until, func(from Stream, at Time) {
				if at != due || from != writtenTo[at] || at > until {
					t.Fatalf("seed %d: got time %d, want %d from its own stream, up to %d", seed, at, due, until)
				}
				due++
			})
			if due <= until {
				t.Fatalf("seed %d: time %d was left behind at %d", seed, due, until)
			}
		}
	}
}
