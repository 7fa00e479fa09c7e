package session

import (
	"fmt"
	"testing"

	"github.com/proffs/proffs/collector/view"
)

// testdata/sessions/v1-digests.proffs is never written again. It has two builds with one path and one build id.
func TestDigestsSampleOpensForGood(t *testing.T) {
	s, err := NewDir(sampleDir).Open("v1-digests", nil)
	if err != nil {
		t.Fatal(err)
	}
	again, err := readBytes(fileOf(t, s))
	if err != nil {
		t.Fatal(err)
	}
	const want = `3 alpha /usr/bin/twin c1a1 0xfedcba9876543210
2 omega /usr/bin/twin c1a1 0x123456700000000
1 clear_page [kernel]  0x0
`
	for _, s := range []*Session{s, again} {
		got := ""
		for trace := range view.Of(s.Counters[0].Samples).Traces() {
			f := trace.Frames[0]
			got += fmt.Sprintf("%d %s %s %s %#x\n", trace.Samples, f.Method, f.Image, f.BuildID, f.Digest)
		}
		if got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}

func TestOlderFilesHaveNoDigests(t *testing.T) {
	for _, s := range []*Session{sample(t), functionsSample(t)} {
		for location := range s.Counters[0].Samples.Locations.All {
			if location.Digest != 0 {
				t.Errorf("got %+v", location)
			}
		}
	}
}
