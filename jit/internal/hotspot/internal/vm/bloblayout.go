package vm

// place is a field that says where something is: by its address in some JDKs, and by its offset from the blob in others.
type place struct {
	field
	isAddress bool
}

func (p place) at(b *Blob, header []byte) uint64 {
	if p.isAddress {
		return p.in(header)
	}
	return b.Start + p.in(header)
}

// blobLayout covers HeapBlock, CodeBlob and nmethod. A field that this JVM lacks has no size.
type blobLayout struct {
	blockSize, blobSize, nmethodSize int

	used                                         field
	name, size, frameWords, frameComplete        field
	code, codeEnd, deopt, deoptMH, scopes        place
	method, compileID, level, entryBCI, osrEntry field
	originalPC, pcDescs, stubs, handlers         field

	dependencies, metadata          field // while debug information and metadata are in the blob
	immutable, immutableSize        field // since JDK 23 has moved debug information out
	mutable, mutableSize, relocSize field // since JDK 25 has moved metadata out
}

func newBlobLayout(t *tables) blobLayout {
	l := blobLayout{blockSize: t.size("HeapBlock")}
	blob := func(name string) field { return t.field(&l.blobSize, "CodeBlob::"+name) }
	nmethod := func(name string) field { return t.field(&l.nmethodSize, "nmethod::"+name) }
	placeOf := func(size *int, names ...string) place {
		name := t.either(names...)
		return place{t.field(size, name), t.fields[name].typeName == "address"}
	}
	l.used = t.field(&l.blockSize, "HeapBlock::Header::_used")
	l.name, l.size = blob("_name"), blob("_size")
	l.frameWords, l.frameComplete = blob("_frame_size"), blob("_frame_complete_offset")
	l.code = placeOf(&l.blobSize, "CodeBlob::_code_offset", "CodeBlob::_code_begin")
	l.codeEnd = placeOf(&l.blobSize, "CodeBlob::_code_end", "CodeBlob::_data_offset")

	l.method = t.field(&l.nmethodSize, t.either("nmethod::_method", "CompiledMethod::_method"))
	l.compileID, l.level = nmethod("_compile_id"), nmethod("_comp_level")
	l.entryBCI, l.osrEntry = nmethod("_entry_bci"), nmethod("_osr_entry_point")
	l.originalPC, l.pcDescs = nmethod("_orig_pc_offset"), nmethod("_scopes_pcs_offset")
	l.stubs, l.handlers = nmethod("_stub_offset"), nmethod("_exception_offset")
	l.scopes = placeOf(&l.nmethodSize, "nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin")
	l.deopt = placeOf(&l.nmethodSize, "nmethod::_deopt_handler_entry_offset", "nmethod::_deopt_handler_offset",
		"CompiledMethod::_deopt_handler_begin", "nmethod::_deoptimize_offset")
	l.deoptMH = l.deopt
	if name := t.either("nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deoptimize_mh_offset"); t.has(name) {
		l.deoptMH = placeOf(&l.nmethodSize, name)
	}

	if t.has("nmethod::_immutable_data") {
		l.immutable, l.immutableSize = nmethod("_immutable_data"), nmethod("_immutable_data_size")
	} else {
		l.dependencies = nmethod("_dependencies_offset")
	}
	if t.has("CodeBlob::_mutable_data") {
		l.mutable, l.mutableSize, l.relocSize = blob("_mutable_data"), blob("_mutable_data_size"), blob("_relocation_size")
	} else {
		l.metadata = nmethod("_metadata_offset")
	}
	l.nmethodSize = max(l.nmethodSize, l.blobSize)
	return l
}

func (l *blobLayout) headerSize(b *Blob) int {
	if b.IsMethod {
		return l.blockSize + l.nmethodSize
	}
	return l.blockSize + l.blobSize
}

// decode takes a HeapBlock and the header that follows it. b's Start, IsMethod and IsWrapper must be set already.
func (l *blobLayout) decode(b *Blob, raw []byte) bool {
	const maxBlob, maxFrameWords = 64 << 20, 1 << 17
	h := raw[l.blockSize:]
	b.End, b.nameAt = b.Start+l.size.in(h), l.name.in(h)
	b.Code = Range{l.code.at(b, h), l.codeEnd.at(b, h)}
	if words := l.frameWords.signedIn(h); words > 0 && words < maxFrameWords {
		b.FrameBytes = 8 * uint64(words)
	}
	if offset := l.frameComplete.signedIn(h); offset > 0 {
		b.FrameComplete = b.Code.Start + uint64(offset)
	}
	if b.IsMethod {
		l.decodeMethod(b, h)
		l.decodeDebugInfo(b, h)
	}
	return l.used.in(raw) == 1 && b.Size() <= maxBlob && b.Contains(b.Code.Start) && b.Code.Start < b.Code.End && b.Code.End <= b.End
}

func (l *blobLayout) decodeMethod(b *Blob, h []byte) {
	b.compileID, b.Level = int32(l.compileID.in(h)), int(l.level.signedIn(h))
	if l.entryBCI.signedIn(h) >= 0 {
		b.OSREntry = l.osrEntry.in(h)
	}
	b.DeoptHandlers = [2]uint64{l.deopt.at(b, h), l.deoptMH.at(b, h)}
	if handlers := l.handlers.signedIn(h); handlers > 0 && !b.IsWrapper {
		b.Trampolines = Range{b.Start + l.stubs.in(h), b.Start + uint64(handlers)}
	}
	b.OriginalPCOffset = l.originalPC.in(h)
}

func (l *blobLayout) decodeDebugInfo(b *Blob, h []byte) {
	if l.immutable.size == 0 {
		b.pcDescs = Range{b.Start + l.pcDescs.in(h), b.Start + l.dependencies.in(h)}
		b.scopes = Range{l.scopes.at(b, h), b.pcDescs.Start}
		b.methods = Range{b.Start + l.metadata.in(h), b.scopes.Start}
		return
	}
	fixed := l.immutable.in(h)
	b.pcDescs = Range{fixed + l.pcDescs.in(h), fixed + l.scopes.in(h)}
	b.scopes = Range{b.pcDescs.End, fixed + l.immutableSize.in(h)}
	if l.mutable.size == 0 {
		b.methods = Range{b.Code.End + l.metadata.in(h), b.End}
		return
	}
	changing := l.mutable.in(h)
	b.methods = Range{changing + l.relocSize.in(h), changing + l.mutableSize.in(h)}
}
