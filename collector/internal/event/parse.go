package event

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// maxSpecBytes leaves room for a path of PATH_MAX and a long C++ name.
const maxSpecBytes = 8192

var (
	rawPattern       = regexp.MustCompile(`^[rR](?:0[xX])?([0-9a-fA-F]+)$`)
	modifiersPattern = regexp.MustCompile(`^[ukhpPGHISDWebR]+$`)
)

// Parse finds the event that spec names. Letter case matters only in a probe's path and symbol. It changes nothing on
// the machine, and does not open a uprobe's binary.
func (m *Machine) Parse(spec string) (Event, error) {
	spec = strings.TrimSpace(spec)
	head, tail, hasColon := strings.Cut(spec, ":")
	switch {
	case spec == "":
		return Event{}, refusal.New(refusal.Invalid, "no event is named; try cpu-clock, or read the file events for the others")
	case len(spec) > maxSpecBytes:
		return Event{}, refusal.New(refusal.TooLarge, "the event's name has %d bytes, and the limit is %d", len(spec), maxSpecBytes)
	case strings.ContainsFunc(spec, unicode.IsControl):
		return Event{}, refusal.New(refusal.Invalid, "the event %q holds a control character; remove it", spec)
	case strings.EqualFold(head, "uprobe"):
		return parseUprobe(tail)
	case strings.EqualFold(head, "kprobe"):
		return m.parseKprobe(tail)
	case strings.Contains(head, "/"):
		return m.sysfs.parsePMUEvent(spec)
	case strings.Contains(spec, ","):
		return Event{}, refuseList(spec)
	}

	g, isGeneric := findGeneric(head)
	raw := rawPattern.FindStringSubmatch(head)
	ours, isOProfile := oprofileNames[strings.ToUpper(head)]
	switch {
	case isOProfile && (tail == "" || unicode.IsDigit(rune(tail[0]))): // else it may be timer:timer_start
		return Event{}, m.refuseOProfile(head, ours, tail)
	case (isGeneric || raw != nil) && modifiersPattern.MatchString(tail):
		return Event{}, refuseModifiers(head, tail)
	case isGeneric && hasColon:
		return Event{}, refusal.New(refusal.Invalid, "%q: nothing may follow %s; options such as period=N are separate words", spec, g.name)
	case hasColon:
		return m.parseTracepoint(head, tail)
	case isGeneric:
		return m.sysfs.encodeGeneric(g)
	case raw != nil:
		return m.sysfs.encodeRaw(raw[1])
	}
	return Event{}, m.refuseUnknown(spec)
}

func (s sysfs) encodeGeneric(g generic) (Event, error) {
	e := Event{Name: g.name, Kind: g.kind, Unit: g.unit, Encodings: []Encoding{{Type: g.typ, Config: g.config}}}
	if g.kind != Hardware {
		return e, nil
	}
	cores, err := s.corePMUs(g.name)
	if err != nil {
		return Event{}, err
	}
	if len(cores) > 1 {
		e.Encodings = nil
		for _, core := range cores {
			// The kernel reads the PMU's type from the high half of a generic event's config (PERF_PMU_TYPE_SHIFT).
			e.Encodings = append(e.Encodings, Encoding{Type: g.typ, Config: uint64(core.typ)<<32 | g.config, CPUs: core.cpus})
		}
	}
	return e, nil
}

func (s sysfs) encodeRaw(digits string) (Event, error) {
	config, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return Event{}, refusal.New(refusal.OutOfRange, "the raw event r%s is over 64 bits; give at most 16 hex digits", digits)
	}
	e := Event{Name: "r" + strconv.FormatUint(config, 16), Kind: Hardware, Unit: unitEvents}
	cores, err := s.corePMUs(e.Name)
	if err != nil {
		return Event{}, err
	}
	if len(cores) == 1 {
		cores = []pmu{{typ: unix.PERF_TYPE_RAW}}
	}
	for _, core := range cores {
		e.Encodings = append(e.Encodings, Encoding{Type: core.typ, Config: config, CPUs: core.cpus})
	}
	return e, nil
}

func refuseList(spec string) error {
	return refusal.New(refusal.Invalid, "%q names several events, and a counter has one; make a counter for each", spec)
}

func refuseModifiers(name, modifiers string) error {
	advice := name + " alone"
	switch user, kernel := strings.Contains(modifiers, "u"), strings.Contains(modifiers, "k"); {
	case user && !kernel:
		advice = name + " with the option kernel=off"
	case kernel && !user:
		advice = name + " with the option user=off"
	}
	return refusal.New(refusal.Invalid, "proffs does not take perf's modifier :%s; use %s", modifiers, advice)
}

// refuseOProfile translates NAME:COUNT:UNITMASK:KERNEL:USER, of which fields is all but the name.
func (m *Machine) refuseOProfile(theirs, ours, fields string) error {
	advice := ours
	count, _, _ := strings.Cut(fields, ":")
	if period, err := strconv.ParseUint(count, 10, 64); err == nil {
		advice += " period=" + strconv.FormatUint(period, 10)
	}
	if _, err := m.Parse(ours); err != nil {
		advice += ", but this machine has no hardware counters: use cpu-clock"
	}
	return refusal.New(refusal.NotFound, "%s is OProfile's name; in proffs it is %s", theirs, advice)
}

func (m *Machine) refuseUnknown(spec string) error {
	var names []string
	for _, g := range generics {
		names = append(names, g.name)
	}
	if hint := refusal.DidYouMean(spec, names); hint != "" {
		return refusal.New(refusal.NotFound, "there is no event %q%s", spec, hint)
	}
	tracepoints, _ := m.tracepoints() // without tracefs there are just fewer names to suggest
	return refusal.New(refusal.NotFound, "there is no event %q%s", spec,
		suggest(spec, append(m.sysfs.pmuAliases(), tracepoints...), "the file events lists them"))
}

// suggest ends a message with the choices near word or, if there are none, with the advice.
func suggest(word string, choices []string, advice string) string {
	if hint := refusal.DidYouMean(word, choices); hint != "" {
		return hint
	}
	return "; " + advice
}
