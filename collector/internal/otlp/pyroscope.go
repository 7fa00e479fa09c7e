package otlp

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/proffs/proffs/collector/internal/event"
)

// Dialect says whose reading of the protocol the requests suit.
type Dialect string

// The dialects.
const (
	Standard Dialect = "otlp"
	// Pyroscope adds up all profiles of one type and service, and names a type after its period type. It keeps the
	// attributes of a scope, but not those of a profile. See pkg/ingester/otlp in its source.
	Pyroscope Dialect = "pyroscope"
)

// Pyroscope's default limits. It refuses a profile that is over one.
const (
	pyroscopeSamples    = 16_000
	pyroscopeLabelBytes = 2048
)

// builtInCounter is the one that Pyroscope is to show as the machine's CPU time.
const builtInCounter = "default"

var notInPyroscopeTypes = regexp.MustCompile(`[^A-Za-z0-9_]`)

// pyroscopeSeries gives each counter one profile, of a type of its own, so that no two counters are added up.
func pyroscopeSeries(b *Batch) series {
	name, unit := valueNames(b.Event)
	if b.Counter == builtInCounter && b.Event.Kind == event.Clock {
		// Only this pair becomes process_cpu, which its pages open on. It multiplies the samples by the period.
		return series{sample: countType, period: valueType{name, unit}, counts: true}
	}
	plain := func(text string) string { return notInPyroscopeTypes.ReplaceAllString(text, "_") }
	return series{sample: valueType{plain(name), unit}, period: valueType{plain(b.Counter), unit}}
}

// serviceName is the most telling name among a resource's attributes.
func serviceName(attributes map[string]string) string {
	if name := attributes["k8s.container.name"]; name != "" {
		return attributes["k8s.namespace.name"] + "/" + name
	}
	service, isService := strings.CutSuffix(attributes["systemd.unit.name"], ".service")
	if !isService || strings.HasPrefix(service, "user@") {
		service = ""
	}
	return cmp.Or(attributes["container.name"], service, attributes[keyExecutableName], attributes[keyTitle])
}

func pyroscopeLabel(value string) string {
	value = validText(value)
	return strings.ToValidUTF8(value[:min(len(value), pyroscopeLabelBytes)], "")
}
