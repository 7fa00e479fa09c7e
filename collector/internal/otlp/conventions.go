package otlp

import (
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// OpenTelemetry's semantic conventions. Their Go package builds hundreds of values at start-up, so the daemon does not
// link it; testdata/otlpreceiver reads what arrives by that package's keys. Those of labels are in package label.
const (
	schemaURL = "https://opentelemetry.io/schemas/1.43.0"

	keyHostName       = "host.name"
	keyHostArch       = "host.arch"
	keyOSType         = "os.type"
	keyPID            = "process.pid"
	keyVirtualPID     = "process.vpid"
	keyTitle          = "process.title"
	keyExecutableName = "process.executable.name"
	keyExecutablePath = "process.executable.path"
	keyThreadID       = "thread.id"
	keyFrameType      = "profile.frame.type"
	keyBuildID        = "process.executable.build_id.gnu"
	keyHeadTailHash   = "process.executable.build_id.htlhash"
	keyServiceName    = "service.name"
)

// What the conventions have no key for.
const (
	keyCounter = "proffs.counter"
	keyEvent   = "proffs.event"
	keyTier    = "proffs.tier"
)

// describe returns the attributes of a resource. The command line is left out, as it often holds secrets.
func (e *Encoder) describe(t *store.Tables, o resourceKey) []*common.KeyValue {
	p := t.Processes.At(o.process)
	texts := map[string]string{
		keyHostName: e.Host, keyHostArch: runtime.GOARCH, keyOSType: runtime.GOOS, keyTitle: t.Texts.At(p.Name),
	}
	if program := t.Texts.At(p.Program); program != "" {
		texts[keyExecutablePath], texts[keyExecutableName] = program, path.Base(program)
	}
	labels := t.Labels(&store.Task{Labels: o.labels})
	for l := range label.Label(label.Count) {
		if d := label.Lookup(l); !d.PerThread {
			for _, a := range d.Attributes {
				texts[a.Key] = a.Value(&labels)
			}
		}
	}
	if e.Dialect == Pyroscope {
		texts[keyServiceName] = serviceName(texts)
		for key, text := range texts {
			texts[key] = pyroscopeLabel(text)
		}
	}
	maps.Copy(texts, e.Labels)
	values := map[string]*common.AnyValue{}
	for key, pid := range map[string]int32{keyPID: p.PID, keyVirtualPID: p.NSPID} {
		if pid != 0 {
			values[key] = numberValue(int64(pid))
		}
	}
	for key, text := range texts {
		if text != "" {
			values[key] = textValue(text)
		}
	}
	var list []*common.KeyValue
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, &common.KeyValue{Key: validText(key), Value: values[key]})
	}
	return list
}

// valueNames returns the type and the unit of an event's periods.
func valueNames(e event.Event) (name, unit string) {
	switch e.Kind {
	case event.Clock:
		return "cpu", e.Unit
	case event.Wait:
		return "off_cpu", e.Unit
	case event.Alloc:
		return "alloc_space", e.Unit
	case event.Heap:
		return "inuse_space", e.Unit
	}
	return e.Name, "count"
}

// frameType is a value of profile.frame.type, or "" where the conventions have none.
type frameType string

// frameTypeOf returns the type of a runtime's own frames.
func frameTypeOf(runtime string) frameType {
	switch name, _, _ := strings.Cut(runtime, " "); name {
	case "hotspot", "openj9":
		return "jvm"
	case "node":
		return "v8js"
	case "python":
		return "cpython"
	case "erlang":
		return "beam"
	case "ruby", "php", "dotnet", "luajit":
		return frameType(name)
	}
	return ""
}

func frameTypeIn(tier store.Tier, generated frameType) frameType {
	switch tier {
	case store.Kernel:
		return "kernel"
	case store.Native:
		return "native"
	case store.NoTier:
		return ""
	}
	return generated
}

// validText replaces what is not UTF-8, for which a receiver would refuse the whole request.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: validText(text)}}
}

func numberValue(n int64) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: n}}
}
