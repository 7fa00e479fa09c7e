package ruby

// interpreter is struct interpreter of walker.bpf.c.
type interpreter struct {
	TextStart, TextEnd uint64 // of the program or library
	Loop               uint64 // the address of rb_vm_exec; 0 if it is known only by name
}

func (in interpreter) holds(pc uint64) bool { return in.TextStart <= pc && pc < in.TextEnd }

// config is struct config of walker.bpf.c.
type config struct {
	interpreter
	ContextBelow, Symbols, Shapes uint64
	PathSerial, AttachedSerial    uint64
	walkerLayout
}

// walkerLayout is the offsets that the walker needs and that differ between releases.
type walkerLayout struct {
	Release, FrameBytes         uint16
	BodyInstructions, BodyLocal uint16 // insns_info and local_iseq in rb_iseq_constant_body
	ClassPath, ClassAttached    uint16 // 0 where they are instance variables
	SingletonFlag               uint16
}

// layout adds those that only the probe needs, in rb_thread_t.
type layout struct {
	walkerLayout
	threadContext uint64
	threadNative  uint64 // of the pointer to its rb_native_thread; 0 if it has the id itself
	threadID      uint64
}

// The releases, each as ten times its major version and its minor one.
const (
	ruby31 = 31
	ruby32 = 32
)

const supported = "3.1 to 4.0"

var layouts = map[string]layout{
	"3.1": {walkerLayout{ruby31, 64, 120, 176, 0, 0, 1 << 12}, 40, 0, 80},
	"3.2": {walkerLayout{ruby32, 64, 112, 168, 0, 0, 1 << 12}, 48, 40, 8},
	"3.3": {walkerLayout{33, 56, 112, 168, 152, 128, 1 << 12}, 48, 40, 16},
	"3.4": {walkerLayout{34, 56, 112, 168, 152, 128, 1 << 13}, 48, 40, 16},
	"4.0": {walkerLayout{40, 56, 112, 176, 152, 136, 1 << 13}, 48, 40, 16},
}

// The offsets that all releases share.
const (
	vmMainThread      = 40
	threadVM          = 32
	contextStack      = 0
	contextStackWords = 8
	contextThread     = 48
	frameEnvironment  = 32
	objectClass       = 8
)
