// Package when reads times as people write them in a path, and writes times so that they can be read back.
//
// Reading has two stages. Parse checks the form. Resolve needs the present and its zone, which give "19:25" and "-3m"
// their meaning.
package when

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/proffs/proffs/collector/refusal"
)

const forms = "a time: write time/FROM..TO, with either end left out if you like, or one time alone; " +
	"each is 19:25, 19:25:30, 2026-12-24, 2026-12-24T19:25 (Z or +02:00 may follow), -3m or Unix seconds"

// Range is FROM..TO, or one time alone.
type Range struct {
	text     string
	from, to point
	alone    bool
}

// point is one end of a range.
type point struct {
	form   form
	unix   int64
	before time.Duration
	wall   time.Time      // what a clock and a calendar show, held as UTC
	zone   *time.Location // nil for that of the present
	length time.Duration  // what it covers alone, if it has a clock time
}

type form uint8

const (
	open form = iota
	unixSeconds
	relative
	clockOnly
	dateOnly
	dateAndClock
)

const clockPattern = `\d\d?:\d\d(?::\d\d)?`

var (
	digits    = regexp.MustCompile(`^\d+$`)
	dashRange = regexp.MustCompile(`^(?:\d+-\d+|` + clockPattern + `-` + clockPattern + `)$`)
	// Only offsets that zones have, so that 2026-12-24T03:10-03:15 is not taken for one.
	clockSyntax = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)[T ])?(` + clockPattern + `)(Z|[+-](?:0\d|1[0-4])(?::?(?:00|30|45))?)?$`)
)

// Parse reads a range.
func Parse(text string) (Range, error) {
	from, to, isRange := strings.Cut(text, "..")
	if dashRange.MatchString(text) {
		from, to, isRange = strings.Cut(text, "-")
	}
	r := Range{text: text, alone: !isRange}
	var fromOK, toOK bool
	r.from, fromOK = parsePoint(from)
	r.to, toOK = parsePoint(to)
	switch {
	case !fromOK || !toOK || from == "" && to == "":
		return Range{}, refusal.New(refusal.Invalid, "%q is not %s", text, forms)
	case r.from.form == unixSeconds && r.to.form == unixSeconds && r.to.unix < r.from.unix:
		return Range{}, refusal.New(refusal.Invalid, "%q ends before it starts; put the earlier time first", text)
	}
	return r, nil
}

func parsePoint(text string) (point, bool) {
	if text == "" {
		return point{}, true
	}
	if digits.MatchString(text) {
		unix, err := strconv.ParseInt(text, 10, 64)
		return point{form: unixSeconds, unix: unix, length: time.Second}, err == nil
	}
	if length, ok := strings.CutPrefix(text, "-"); ok {
		before, ok := ParseLength(length)
		return point{form: relative, before: before}, ok
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return point{form: dateOnly, wall: date}, true
	}
	parts := clockSyntax.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return point{}, false
	}
	date, clock, offset := parts[1], parts[2], parts[3]
	p := point{form: dateAndClock, length: time.Second}
	if date == "" {
		p.form = clockOnly
	}
	if strings.Count(clock, ":") == 1 {
		clock, p.length = clock+":00", time.Minute
	}
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, offset); err == nil {
			_, seconds := t.Zone()
			p.zone = time.FixedZone(offset, seconds)
		}
	}
	var err error
	p.wall, err = time.Parse(time.DateTime, cmp.Or(date, "2000-01-01")+" "+clock)
	return p, err == nil
}

// ParseLength reads a length of time above 0, such as 30s or 1d.
func ParseLength(text string) (time.Duration, bool) {
	length, err := str2duration.ParseDuration(strings.ToLower(text))
	return length, err == nil && length > 0
}
