package lines

// format is how a unit or a line table encodes its values.
type format struct {
	version                 uint16
	addressSize, offsetSize uint8
}

// class says how to interpret an attribute value's number.
type class uint8

const (
	absent class = iota
	constant
	address
	addressIndex
	rangeListIndex
	unitReference
	fileReference
	altReference
	typeSignature
	inlineString
	stringOffset
	lineStringOffset
	altStringOffset
	stringIndex
	block
)

type value struct {
	class  class
	number uint64
	bytes  []byte // of an inlineString; reused by the next value
}

// Forms, from section 7.5.6 of DWARF 5 and GNU's extensions.
const (
	formAddr          = 0x01
	formBlock2        = 0x03
	formBlock4        = 0x04
	formData2         = 0x05
	formData4         = 0x06
	formData8         = 0x07
	formString        = 0x08
	formBlock         = 0x09
	formBlock1        = 0x0a
	formData1         = 0x0b
	formFlag          = 0x0c
	formSdata         = 0x0d
	formStrp          = 0x0e
	formUdata         = 0x0f
	formRefAddr       = 0x10
	formRef1          = 0x11
	formRef2          = 0x12
	formRef4          = 0x13
	formRef8          = 0x14
	formRefUdata      = 0x15
	formIndirect      = 0x16
	formSecOffset     = 0x17
	formExprloc       = 0x18
	formFlagPresent   = 0x19
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formRefSup4       = 0x1c
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formRefSig8       = 0x20
	formImplicitConst = 0x21
	formLoclistx      = 0x22
	formRnglistx      = 0x23
	formRefSup8       = 0x24
	formStrx1         = 0x25
	formStrx2         = 0x26
	formStrx3         = 0x27
	formStrx4         = 0x28
	formAddrx1        = 0x29
	formAddrx2        = 0x2a
	formAddrx3        = 0x2b
	formAddrx4        = 0x2c
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
	formGNURefAlt     = 0x1f20
	formGNUStrpAlt    = 0x1f21
)

// fixed returns the class and size of a form that always has the same size. Otherwise the class is absent.
func (f format) fixed(form uint64) (class, uint8) {
	switch form {
	case formAddr:
		return address, f.addressSize
	case formAddrx1, formAddrx2, formAddrx3, formAddrx4:
		return addressIndex, uint8(form - formAddrx1 + 1)
	case formData1, formFlag:
		return constant, 1
	case formData2, formData4, formData8:
		return constant, 2 << (form - formData2)
	case formSecOffset:
		return constant, f.offsetSize
	case formFlagPresent, formImplicitConst:
		return constant, 0
	case formData16:
		return block, 16
	case formRef1, formRef2, formRef4, formRef8:
		return unitReference, 1 << (form - formRef1)
	case formRefAddr:
		if f.version == 2 {
			return fileReference, f.addressSize
		}
		return fileReference, f.offsetSize
	case formGNURefAlt:
		return altReference, f.offsetSize
	case formRefSup4:
		return altReference, 4
	case formRefSup8:
		return altReference, 8
	case formRefSig8:
		return typeSignature, 8
	case formStrp:
		return stringOffset, f.offsetSize
	case formLineStrp:
		return lineStringOffset, f.offsetSize
	case formStrpSup, formGNUStrpAlt:
		return altStringOffset, f.offsetSize
	case formStrx1, formStrx2, formStrx3, formStrx4:
		return stringIndex, uint8(form - formStrx1 + 1)
	}
	return absent, 0
}

// read decodes one value into v.
func (f format) read(s *section, form uint64, v *value) {
	for form == formIndirect {
		form = s.uleb()
	}
	if class, size := f.fixed(form); class != absent {
		v.class, v.number = class, s.uint(size)
		return
	}
	switch form {
	case formUdata, formLoclistx:
		v.class, v.number = constant, s.uleb()
	case formSdata:
		v.class, v.number = constant, uint64(s.sleb())
	case formAddrx, formGNUAddrIndex:
		v.class, v.number = addressIndex, s.uleb()
	case formStrx, formGNUStrIndex:
		v.class, v.number = stringIndex, s.uleb()
	case formRnglistx:
		v.class, v.number = rangeListIndex, s.uleb()
	case formRefUdata:
		v.class, v.number = unitReference, s.uleb()
	case formString:
		had := cap(v.bytes)
		v.class, v.bytes = inlineString, s.string(v.bytes)
		s.chargeMemory(cap(v.bytes) - had)
	case formBlock, formExprloc:
		v.class = block
		s.skip(s.uleb())
	case formBlock1:
		v.class = block
		s.skip(s.uint(1))
	case formBlock2, formBlock4:
		v.class = block
		s.skip(s.uint(2 << (form - formBlock2)))
	default:
		fail("%s has the unknown form %#x at %#x", s.name, form, s.offset())
	}
}
