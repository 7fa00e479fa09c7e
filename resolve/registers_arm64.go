package resolve

// RegisterMask is the user registers that a Sample needs. On arm64 there are none: stacks are the kernel's walk of
// frame pointers.
const RegisterMask uint64 = 0
