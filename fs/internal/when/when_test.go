package when

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/proffs/proffs/collector/refusal"
)

func present(t testing.TB, zone, moment string) Present {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	now, err := time.Parse(time.RFC3339, moment)
	if err != nil {
		t.Fatal(err)
	}
	return Present{now, now.In(location)}
}

// read returns a range in UTC, or the refusal.
func read(text string, now Present) string {
	r, err := Parse(text)
	if err != nil {
		return err.Error()
	}
	period, err := r.Resolve(now)
	if err != nil {
		return err.Error()
	}
	const short = "01-02 15:04:05"
	return strings.ReplaceAll(period.From.UTC().Format(short)+".."+period.To.UTC().Format(short), time.Time{}.Format(short), "")
}

func TestForms(t *testing.T) {
	now := present(t, "Europe/Berlin", "2026-12-24T19:30:10+01:00")
	for text, want := range map[string]string{
		"1798136700":              "12-24 18:25:00..12-24 18:25:01",
		"1798136700-1798136760":   "12-24 18:25:00..12-24 18:26:00",
		"1798136700..19:26":       "12-24 18:25:00..12-24 18:26:00",
		"19:25":                   "12-24 18:25:00..12-24 18:26:00",
		"19:25-19:26":             "12-24 18:25:00..12-24 18:26:00",
		"19:25:30":                "12-24 18:25:30..12-24 18:25:31",
		"9:05":                    "12-24 08:05:00..12-24 08:06:00",
		"19:30":                   "12-24 18:30:00..12-24 18:31:00",
		"19:31":                   "12-23 18:31:00..12-23 18:32:00",
		"19:25..19:35":            "12-24 18:25:00..12-24 18:35:00",
		"23:50..00:10":            "12-23 22:50:00..12-23 23:10:00",
		"19:25..":                 "12-24 18:25:00..",
		"..19:25":                 "..12-24 18:25:00",
		"18:25Z":                  "12-24 18:25:00..12-24 18:26:00",
		"-3m":                     "12-24 18:27:10..",
		"-1d..-1H30m":             "12-23 18:30:10..12-24 17:00:10",
		"2026-12-24":              "12-23 23:00:00..12-24 23:00:00",
		"2026-12-20..2026-12-22":  "12-19 23:00:00..12-21 23:00:00",
		"2026-12-20T19:25":        "12-20 18:25:00..12-20 18:26:00",
		"2026-12-20 19:25..19:30": "12-20 18:25:00..12-20 18:30:00",
		"2026-12-20t19:25:30z":    "12-20 19:25:30..12-20 19:25:31",
		"2026-12-20T19:25+02:00":  "12-20 17:25:00..12-20 17:26:00",
		"2026-12-20T19:25-0330":   "12-20 22:55:00..12-20 22:56:00",
	} {
		if got := read(text, now); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "..", "7pm", "25:00", "19:60", "19.25", "2026-02-30", "24/12", "3m", "-3", "--3m", "1..2..3", "99999999999999999999", "2026-12-24T03:10-03:15"} {
		if got := read(text, now); !strings.Contains(got, forms) {
			t.Errorf("%q is %s, want the accepted forms", text, got)
		}
	}
	for _, text := range []string{"9-1", "-1m..-2m", "2026-12-24..2026-12-23"} {
		if got := read(text, now); !strings.Contains(got, "ends before it starts") {
			t.Errorf("%q is %s", text, got)
		}
	}
}

func TestDaylightSaving(t *testing.T) {
	const berlin, spring, autumn = "Europe/Berlin", "2026-03-29T12:00:00Z", "2026-10-25T12:00:00Z"
	for _, c := range []struct{ zone, now, text, want string }{
		{berlin, spring, "02:30", "there was no 2026-03-29T02:30:00 in this time zone: the clocks went forward to 2026-03-29T03:00:00"},
		{berlin, "2026-03-29T00:30:00Z", "02:30", "03-28 01:30:00..03-28 01:31:00"},
		{berlin, spring, "01:59..03:01", "03-29 00:59:00..03-29 01:01:00"},
		{berlin, spring, "2026-03-29", "03-28 23:00:00..03-29 22:00:00"},
		{berlin, spring, "15:00", "03-28 14:00:00..03-28 14:01:00"},
		{berlin, autumn, "02:30", "write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
		{berlin, autumn, "01:30..02:30", "comes twice"},
		{berlin, spring, "2026-10-25T02:30", "comes twice"},
		{berlin, autumn, "2026-10-25T02:30:00+01:00", "10-25 01:30:00..10-25 01:30:01"},
		{berlin, autumn, "2026-10-25", "10-24 22:00:00..10-25 23:00:00"},
		{"America/Havana", spring, "2026-03-08", "03-08 05:00:00..03-09 04:00:00"}, // it has no midnight
		{"America/Havana", spring, "2026-11-01", "11-01 04:00:00..11-02 05:00:00"}, // it has two
	} {
		if got := read(c.text, present(t, c.zone, c.now)); !strings.Contains(got, c.want) {
			t.Errorf("%s at %s in %s is %s, want %s", c.text, c.now, c.zone, got, c.want)
		}
	}
}

// Whatever is accepted is in order, and reads back the same once it has been written.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"19:25", "1-2", "..-3m", "2026-10-25T02:30+02:00..03:00", "2026-03-29", "0001-01-01..9999-12-31", "23:50-0:10", "-15000w.."} {
		f.Add(seed)
	}
	now := present(f, "Europe/Berlin", "2026-10-25T01:10:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text)
		period, resolveErr := r.Resolve(now)
		for _, err := range []error{err, resolveErr} {
			if err != nil {
				if refusal.CauseOf(err) != refusal.Invalid {
					t.Fatalf("not a refusal: %v", err)
				}
				return
			}
		}
		if !period.To.IsZero() && period.To.Before(period.From) {
			t.Fatalf("%v is out of order", period)
		}
		for _, end := range []time.Time{period.From, period.To} {
			if end.IsZero() {
				continue
			}
			written := Format(end.In(now.Today.Location()))
			again, _ := Parse(written)
			if got, err := again.Resolve(now); err != nil || got.From.Unix() != end.Unix() {
				t.Fatalf("%v is written %s, and read as %v, %v", end, written, got.From, err)
			}
		}
	})
}
