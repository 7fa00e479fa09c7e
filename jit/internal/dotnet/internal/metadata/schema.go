package metadata

import "math/bits"

// table is the number of a metadata table.
type table uint8

// The tables up to the last that is read, and those that they refer to (ECMA-335 II.22).
const (
	module table = iota
	typeRef
	typeDef
	fieldPtr
	field
	methodPtr
	methodDef
	paramPtr
	param
	interfaceImpl
	memberRef
	constant
	customAttribute
	fieldMarshal
	declSecurity
	classLayout
	fieldLayout
	standAloneSig
	eventMap
	eventPtr
	event
	propertyMap
	propertyPtr
	property
	methodSemantics
	methodImpl
	moduleRef
	typeSpec
	implMap
	fieldRVA
	encLog
	encMap
	assembly
	assemblyProcessor
	assemblyOS
	assemblyRef
	assemblyRefProcessor
	assemblyRefOS
	file
	exportedType
	manifestResource
	nestedClass
	genericParam
	methodSpec
	genericParamConstraint

	document               table = 0x30 // this and the next are a portable PDB's
	methodDebugInformation table = 0x31

	unused table = 63 // a tag of a coded index that stands for no table
)

const tableCount = 64

// The heaps, by their bit in the tables' header.
const stringHeap, guidHeap, blobHeap = 0, 1, 2

func heapIndexBytes(largeHeaps uint64, heap int) int64 { return 2 + 2*int64(largeHeaps>>heap&1) }

// indexBytes is for a row of one of some tables, whose low bits say which.
func indexBytes(rows *[tableCount]int64, tables ...table) int64 {
	for _, t := range tables {
		if rows[t] >= 1<<(16-bits.Len(uint(len(tables)-1))) {
			return 4
		}
	}
	return 2
}

// widths returns the size in bytes of each column of each table. Those depend on the numbers of rows and on which heaps
// are large (II.24.2.6).
func widths(rows *[tableCount]int64, largeHeaps uint64) [nestedClass + 1][]int64 {
	text, guid, blob := heapIndexBytes(largeHeaps, stringHeap), heapIndexBytes(largeHeaps, guidHeap), heapIndexBytes(largeHeaps, blobHeap)
	index := func(tables ...table) int64 { return indexBytes(rows, tables...) }
	anyType, anyMethod := index(typeDef, typeRef, typeSpec), index(methodDef, memberRef)
	implementation := index(file, assemblyRef, exportedType)
	attributed := index(methodDef, field, typeRef, typeDef, param, interfaceImpl, memberRef, module, declSecurity, property, event,
		standAloneSig, moduleRef, typeSpec, assembly, assemblyRef, file, exportedType, manifestResource, genericParam,
		genericParamConstraint, methodSpec)
	return [...][]int64{
		module:               {2, text, guid, guid, guid},
		typeRef:              {index(module, moduleRef, assemblyRef, typeRef), text, text},
		typeDef:              {4, text, text, anyType, index(field), index(methodDef)},
		fieldPtr:             {index(field)},
		field:                {2, text, blob},
		methodPtr:            {index(methodDef)},
		methodDef:            {4, 2, 2, text, blob, index(param)},
		paramPtr:             {index(param)},
		param:                {2, 2, text},
		interfaceImpl:        {index(typeDef), anyType},
		memberRef:            {index(typeDef, typeRef, moduleRef, methodDef, typeSpec), text, blob},
		constant:             {2, index(field, param, property), blob},
		customAttribute:      {attributed, index(unused, unused, methodDef, memberRef, unused), blob},
		fieldMarshal:         {index(field, param), blob},
		declSecurity:         {2, index(typeDef, methodDef, assembly), blob},
		classLayout:          {2, 4, index(typeDef)},
		fieldLayout:          {4, index(field)},
		standAloneSig:        {blob},
		eventMap:             {index(typeDef), index(event)},
		eventPtr:             {index(event)},
		event:                {2, text, anyType},
		propertyMap:          {index(typeDef), index(property)},
		propertyPtr:          {index(property)},
		property:             {2, text, blob},
		methodSemantics:      {2, index(methodDef), index(event, property)},
		methodImpl:           {index(typeDef), anyMethod, anyMethod},
		moduleRef:            {text},
		typeSpec:             {blob},
		implMap:              {2, index(field, methodDef), text, index(moduleRef)},
		fieldRVA:             {4, index(field)},
		encLog:               {4, 4},
		encMap:               {4},
		assembly:             {4, 8, 4, blob, text, text},
		assemblyProcessor:    {4},
		assemblyOS:           {4, 4, 4},
		assemblyRef:          {8, 4, blob, text, text, blob},
		assemblyRefProcessor: {4, index(assemblyRef)},
		assemblyRefOS:        {4, 4, 4, index(assemblyRef)},
		file:                 {4, text, blob},
		exportedType:         {4, 4, text, text, implementation},
		manifestResource:     {4, 4, text, implementation},
		nestedClass:          {index(typeDef), index(typeDef)},
	}
}
