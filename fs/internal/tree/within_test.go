package tree

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/testdata/fake"
)

// readWithin reads a path of a past that always gives the Machine, and returns what it was asked for.
func readWithin(t *testing.T, user access.User, name string) (shown string, asked []collector.Window) {
	t.Helper()
	live := fake.With(fake.Machine())
	files := over(live)
	past := counter{within: func(w collector.Window, need collector.Need, _ *collector.Lease) (collector.Profile, error) {
		asked = append(asked, w)
		return live.ProfileFor(defaultCounter, need)
	}}
	node, err := walk(user, directory(func() []member { return files.counterMembers(past) }), name)
	if err != nil {
		t.Fatal(err)
	}
	if node.Kind == Dir {
		entries, err := node.list(user)
		return fmt.Sprint(entries, err), asked
	}
	b, err := content.All(node.read(user))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return string(b), asked
}

func TestThePastIsLoadedOnceForEachStretch(t *testing.T) {
	for name, want := range map[string]string{
		"methods":                                     "open-open",
		"status":                                      "open-open",
		"count":                                       "open-open brief",
		"time/100..200/time/150../methods":            "150-200",
		"time/..200/process":                          "open-200",
		"time/100-200/process/nobody/methods":         "100-200",
		"time/100..200/time/300..400/samples":         "300-300",
		"ago/1m/time/100..200/ago/10s/samples":        "30-130",
		"time/100..200/process/100/timeline":          "100-200 brief",
		"time/100..200/subtree/user/timeline.json":    "100-200 brief",
		"time/100..200/thread/worker/timeline":        "100-200",
		"time/100..200/activity":                      "100-200 brief",
		"time/100..200/under/main/activity":           "100-200",
		"time/100..200/activity.svg":                  "100-200 brief",
		"time/100..200/process/100/activity.svg":      "100-200",
		"time/100..200/cgroup/user/activity.svg":      "100-200 brief 100-200",
		"time/100..200/cpu/1/timeline":                "100-200",
		"time/100..200/own/timeline":                  "100-200",
		"time/100..200/against/ago/1m/methods":        "100-200 40-140",
		"time/100..200/against/time/7/process":        "7-8",
		"time/100..200/against/session/before/images": "100-200",
		"time/100..200/vs/before/images":              "100-200",
	} {
		_, asked := readWithin(t, access.User{Controls: true}, name)
		var got []string
		for _, w := range asked {
			got = append(got, strings.ReplaceAll(fmt.Sprintf("%d-%d", w.From.Unix(), w.To.Unix()), fmt.Sprint(time.Time{}.Unix()), "open"))
			if w.ActivityOnly {
				got = append(got, "brief")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s loads %q, want %q", name, got, want)
		}
	}
}

func TestThePastCountsFromTheOpenAndIsNotCutAgain(t *testing.T) {
	for _, name := range []string{"last/3m/samples", "time/-3m/samples"} {
		before := time.Now()
		samples, asked := readWithin(t, access.User{Controls: true}, name)
		if opened := asked[0].From.Add(3 * time.Minute); samples != "100\n" || opened.Before(before) || opened.After(time.Now()) {
			t.Errorf("%s holds %q, and at %v asked for %v", name, samples, before, asked)
		}
	}
}

func TestThePastShowsUsersTheirOwn(t *testing.T) {
	alice := access.User{Caller: access.Caller{UID: fake.Alice}}
	if got, _ := readWithin(t, alice, "last/1h/against/ago/1h/methods"); strings.Contains(got, "secret") || !strings.Contains(got, "multiply") {
		t.Errorf("Alice sees:\n%s", got)
	}
}
