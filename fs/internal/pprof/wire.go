package pprof

import "google.golang.org/protobuf/encoding/protowire"

// The field numbers of profile.proto.
const (
	profileSampleType        = 1
	profileSample            = 2
	profileMapping           = 3
	profileLocation          = 4
	profileFunction          = 5
	profileString            = 6
	profileTime              = 9
	profileDuration          = 10
	profilePeriodType        = 11
	profilePeriod            = 12
	profileComment           = 13
	profileDefaultSampleType = 14

	valueType, valueUnit = 1, 2

	sampleLocations, sampleValues, sampleLabel = 1, 2, 3
	labelKey, labelString, labelNumber         = 1, 2, 3

	mappingID, mappingLimit, mappingFile, mappingBuildID                          = 1, 3, 5, 6
	mappingHasFunctions, mappingHasFiles, mappingHasLines, mappingHasInlineFrames = 7, 8, 9, 10

	locationID, locationMapping, locationAddress, locationLine = 1, 2, 3, 4
	lineFunction, lineNumber                                   = 1, 2

	functionID, functionName, functionFile, functionStartLine = 1, 2, 4, 5
)

// message is the encoded fields of a protocol buffer.
type message []byte

func (m message) number(field protowire.Number, n uint64) message {
	if n == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

// bytes adds a string, a message or packed numbers.
func (m message) bytes(field protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}
