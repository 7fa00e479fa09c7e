package event

import (
	"fmt"
	"maps"
	"math/bits"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
)

// configWords are the fields of perf_event_attr that terms fill. Each is also a term of every PMU.
var configWords = []string{"config", "config1", "config2"}

// perfOnlyTerms are terms that perf itself handles, with what does their job here.
var perfOnlyTerms = map[string]string{
	"period":     "give the option period=N as a word of its own",
	"freq":       "give the option hz=N as a word of its own",
	"name":       "the counter's name serves for that",
	"call-graph": "give the option stacks= as a word of its own",
}

// field is where a term's value goes in perf_event_attr: its bits, lowest first, fill the set bits of the mask.
type field struct {
	word int // index in configWords
	mask uint64
}

// parsePMUEvent reads PMU/TERM=VALUE,TERM,ALIAS/.
func (s sysfs) parsePMUEvent(spec string) (Event, error) {
	name, rest, _ := strings.Cut(spec, "/")
	terms, after, closed := strings.Cut(rest, "/")
	switch modifiers := strings.TrimPrefix(after, ":"); {
	case closed && modifiersPattern.MatchString(modifiers):
		return Event{}, refuseModifiers(name+"/"+terms+"/", modifiers)
	case strings.HasPrefix(after, ","):
		return Event{}, refuseList(spec)
	case name == "" || terms == "" || !closed || after != "":
		return Event{}, refusal.New(refusal.Invalid,
			"%q is not an event; a PMU's own are written like cpu/event=0x3c,umask=1/, with both slashes", spec)
	}
	pmus, name, err := s.findPMUs(name, spec)
	if err != nil {
		return Event{}, err
	}
	e := Event{Kind: Hardware, Unit: unitEvents}
	for _, p := range pmus {
		encoding, canonical, err := s.encodeTerms(p, terms)
		if err != nil {
			return Event{}, err
		}
		e.Name = name + "/" + canonical + "/"
		e.Encodings = append(e.Encodings, encoding)
	}
	return e, nil
}

// encodeTerms also returns the terms' canonical spelling: the alias, then the others by name with values in hex.
func (s sysfs) encodeTerms(p pmu, terms string) (Encoding, string, error) {
	alias, given, err := s.splitTerms(p, terms)
	if err != nil {
		return Encoding{}, "", err
	}
	values := map[string]string{}
	var canonical []string
	if alias != "" {
		definition, err := s.read(path.Join(pmuDir, p.name, "events", alias))
		if err != nil {
			return Encoding{}, "", refusal.New(refusal.Failed, "cannot read the definition of %s/%s/: %w", p.name, alias, err)
		}
		for term := range strings.SplitSeq(definition, ",") {
			name, value, _ := cutTerm(term)
			values[name] = value
		}
		maps.DeleteFunc(values, func(name, _ string) bool { return perfOnlyTerms[name] != "" })
		canonical = append(canonical, alias)
	}
	maps.Copy(values, given)

	// Whole words go first, so that a narrower term changes only its own bits of one.
	names := slices.Sorted(maps.Keys(values))
	isWord := func(name string) bool { return slices.Contains(configWords, name) }
	words := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isWord(name) })
	var config [3]uint64
	for _, name := range slices.Concat(words, slices.DeleteFunc(names, isWord)) {
		f, err := s.readField(p, name)
		if err != nil {
			return Encoding{}, "", err
		}
		value, err := f.parseValue(name, values[name])
		if err != nil {
			return Encoding{}, "", err
		}
		config[f.word] = config[f.word]&^f.mask | f.spread(value)
		if _, ok := given[name]; ok {
			canonical = append(canonical, fmt.Sprintf("%s=%#x", name, value))
		}
	}
	encoding := Encoding{Type: p.typ, Config: config[0], Config1: config[1], Config2: config[2], CPUs: p.cpus}
	return encoding, strings.Join(canonical, ","), nil
}

// splitTerms sorts what the user wrote into at most one alias and the values of terms, all in sysfs's spelling.
func (s sysfs) splitTerms(p pmu, terms string) (alias string, values map[string]string, err error) {
	formats, aliases := append(s.pmuFiles(p, "format"), configWords...), s.pmuFiles(p, "events")
	values = map[string]string{}
	for term := range strings.SplitSeq(terms, ",") {
		name, value, hasValue := cutTerm(term)
		format, isFormat := findFold(formats, name)
		named, isAlias := findFold(aliases, name)
		if raw := rawPattern.FindStringSubmatch(name); raw != nil && !hasValue && !isFormat && !isAlias {
			format, isFormat, value = "config", true, "0x"+raw[1]
		}
		_, repeated := values[format]
		switch advice := perfOnlyTerms[strings.ToLower(name)]; {
		case isFormat && repeated:
			return "", nil, refusal.New(refusal.Invalid, "the term %s is given twice; keep one", format)
		case isFormat:
			values[format] = value
		case isAlias && hasValue:
			return "", nil, refusal.New(refusal.Invalid, "%s is an event and takes no value; write %s/%s/", named, p.name, named)
		case isAlias && alias != "":
			return "", nil, refuseList(p.name + "/" + terms + "/")
		case isAlias:
			alias = named
		case advice != "":
			return "", nil, refusal.New(refusal.Invalid, "proffs does not take perf's term %s; %s", name, advice)
		default:
			return "", nil, refusal.New(refusal.NotFound, "the PMU %s has no term or event %q%s", p.name, name,
				suggest(name, slices.Concat(formats, aliases), "its terms are "+strings.Join(formats, ", ")))
		}
	}
	return alias, values, nil
}

// cutTerm splits NAME=VALUE. A bare name is a flag, with the value 1.
func cutTerm(term string) (name, value string, hasValue bool) {
	name, value, hasValue = strings.Cut(term, "=")
	if !hasValue {
		value = "1"
	}
	return strings.TrimSpace(name), strings.TrimSpace(value), hasValue
}

// readField reads a format file, such as "config:0-7,32-35".
func (s sysfs) readField(p pmu, term string) (field, error) {
	if word := slices.Index(configWords, term); word >= 0 {
		return field{word, ^uint64(0)}, nil
	}
	text, err := s.read(path.Join(pmuDir, p.name, "format", term))
	if err != nil {
		return field{}, refusal.New(refusal.Failed, "cannot read the format of the term %s: %w", term, err)
	}
	word, ranges, _ := strings.Cut(text, ":")
	f := field{word: slices.Index(configWords, word)}
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, ok := parseRange(item)
		if !ok || last > 63 || f.word < 0 {
			return field{}, refusal.New(refusal.Unsupported,
				"the term %s goes in %q, and proffs can set only bits of config, config1 and config2; leave it out", term, text)
		}
		f.mask |= ^uint64(0) >> (63 - last) &^ (1<<first - 1)
	}
	return f, nil
}

func (f field) parseValue(term, text string) (uint64, error) {
	if text == "?" { // sysfs leaves this part of an alias to the user
		return 0, refusal.New(refusal.Invalid, "this event needs a value for %s; add %s=N between the slashes", term, term)
	}
	base := 10
	digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x")
	if isHex {
		base = 16
	}
	value, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		return 0, refusal.New(refusal.Invalid, "the term %s needs a number of at most 64 bits, such as 60 or 0x3c, not %q", term, text)
	}
	if most := ^uint64(0) >> (64 - bits.OnesCount64(f.mask)); value > most {
		return 0, refusal.New(refusal.OutOfRange, "%s=%s is too large; the most is %#x", term, text, most)
	}
	return value, nil
}

func (f field) spread(value uint64) uint64 {
	var placed uint64
	for mask := f.mask; mask != 0; mask, value = mask&(mask-1), value>>1 {
		placed |= (value & 1) << bits.TrailingZeros64(mask)
	}
	return placed
}
