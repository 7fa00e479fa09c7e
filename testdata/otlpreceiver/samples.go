package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

// sample is an OTLP sample with its references followed. Attributes are found by the keys of the semantic conventions'
// own package, so one that proffs misspells arrives empty.
type sample struct {
	Counter, Type, Unit string
	Value               int64
	Start, Duration     uint64
	KnownSchema         bool

	Host, Arch, OS, Service                 string
	PID, VirtualPID, Title, Program, Path   string
	Cgroup, Container, ThreadID, ThreadName string
	Frames                                  []frame // innermost first
}

type frame struct {
	Method, File, Image, BuildID, Hash, Type string
	Line                                     int64
}

// printSamples writes a whole request at once, before it is answered.
func printSamples(_ context.Context, all pprofile.Profiles) error {
	var lines bytes.Buffer
	d, out := dictionary{all.Dictionary()}, json.NewEncoder(&lines)
	for _, resource := range all.ResourceProfiles().All() {
		s := describe(resource)
		for _, scope := range resource.ScopeProfiles().All() {
			for _, p := range scope.Profiles().All() {
				s.Counter = get(d.attributes(p.AttributeIndices()), "proffs.counter")
				s.Type, s.Unit = d.text(p.SampleType().TypeStrindex()), d.text(p.SampleType().UnitStrindex())
				s.Start, s.Duration = uint64(p.Time()), p.DurationNano()
				for _, one := range p.Samples().All() {
					thread := d.attributes(one.AttributeIndices())
					s.ThreadID, s.ThreadName = get(thread, semconv.ThreadIDKey), get(thread, semconv.ThreadNameKey)
					s.Frames = d.frames(one.StackIndex())
					for _, s.Value = range one.Values().All() {
						if err := out.Encode(s); err != nil {
							return err
						}
					}
				}
			}
		}
	}
	_, err := os.Stdout.Write(lines.Bytes())
	return err
}

func describe(resource pprofile.ResourceProfiles) sample {
	a := resource.Resource().Attributes()
	return sample{
		KnownSchema: resource.SchemaUrl() == semconv.SchemaURL,
		Host:        get(a, semconv.HostNameKey),
		Arch:        get(a, semconv.HostArchKey),
		OS:          get(a, semconv.OSTypeKey),
		Service:     get(a, semconv.ServiceNameKey),
		PID:         get(a, semconv.ProcessPIDKey),
		VirtualPID:  get(a, semconv.ProcessVpidKey),
		Title:       get(a, semconv.ProcessTitleKey),
		Program:     get(a, semconv.ProcessExecutableNameKey),
		Path:        get(a, semconv.ProcessExecutablePathKey),
		Cgroup:      get(a, semconv.ProcessLinuxCgroupKey),
		Container:   get(a, semconv.ContainerIDKey),
	}
}

func get(attributes pcommon.Map, key attribute.Key) string {
	if value, ok := attributes.Get(string(key)); ok {
		return value.AsString()
	}
	return ""
}

type dictionary struct{ pprofile.ProfilesDictionary }

func (d dictionary) text(i int32) string { return d.StringTable().At(int(i)) }

func (d dictionary) attributes(indices pcommon.Int32Slice) pcommon.Map {
	attributes := pcommon.NewMap()
	for _, i := range indices.All() {
		entry := d.AttributeTable().At(int(i))
		entry.Value().CopyTo(attributes.PutEmpty(d.text(entry.KeyStrindex())))
	}
	return attributes
}

func (d dictionary) frames(stack int32) (frames []frame) {
	for _, i := range d.StackTable().At(int(stack)).LocationIndices().All() {
		location := d.LocationTable().At(int(i))
		mapping := d.MappingTable().At(int(location.MappingIndex()))
		for _, line := range location.Lines().All() {
			function := d.FunctionTable().At(int(line.FunctionIndex()))
			frames = append(frames, frame{
				Method: d.text(function.NameStrindex()), File: d.text(function.FilenameStrindex()), Line: line.Line(),
				Image:   d.text(mapping.FilenameStrindex()),
				BuildID: get(d.attributes(mapping.AttributeIndices()), semconv.ProcessExecutableBuildIDGNUKey),
				Hash:    get(d.attributes(mapping.AttributeIndices()), semconv.ProcessExecutableBuildIDHtlhashKey),
				Type:    get(d.attributes(location.AttributeIndices()), semconv.ProfileFrameTypeKey),
			})
		}
	}
	return frames
}
