package arch

// stripSignature runs xpaclri, which does nothing on a CPU that signs no addresses.
func stripSignature(address uint64) uint64

// arm64AddressMask asks the CPU, since a signature takes the bits that the kernel's address space of 39 to 52 leaves.
// Bit 55 tells a user address from the kernel's.
func arm64AddressMask() uint64 { return stripSignature(1<<55 - 1) }
