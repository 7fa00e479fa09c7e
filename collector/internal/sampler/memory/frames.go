package memory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/resolve"
)

const (
	// heapImage is that of the frames that are no code.
	heapImage = "[heap]"
	// maxClasses bounds the classes that have a frame of their own.
	maxClasses = 1 << 14
)

var (
	// wrapperPattern matches the functions that only pass a request on to malloc: those of C++, and of Rust.
	wrapperPattern = regexp.MustCompile(`^operator new|^(__rustc::)?__(rust|rdl|rg)_(re)?alloc|^<?alloc::(alloc|raw_vec)::|` +
		`^std::sys::(\w+::)*alloc::|GlobalAlloc`)
	// allocatorPattern matches the libraries whose own mmaps are no program's allocations.
	allocatorPattern = regexp.MustCompile(`^lib(je|tc|mi)malloc`)
	// hiddenClassPattern matches the address that the JVM adds to the name of a lambda's class.
	hiddenClassPattern = regexp.MustCompile(`[+/]0x[0-9a-f]+`)
)

// siteKind is what a frame means at the inner end of a stack.
type siteKind uint8

const (
	inProgram siteKind = iota + 1
	inWrapper
	inGoRuntime
	inAllocator
	inRuntime
	inPHP
	inJVM // libjvm.so, or one of its stubs
)

// frames makes a stack end at the allocator's caller.
type frames struct {
	resolver    *resolve.Resolver
	isHeap      bool
	runtimeHeap resolve.Stack
	classes     map[string]*resolve.Site
	kinds       map[*resolve.Place]siteKind
	stack       resolve.Stack // reused
}

func newFrames(resolver *resolve.Resolver, isHeap bool) frames {
	return frames{
		resolver: resolver, isHeap: isHeap,
		runtimeHeap: resolve.Stack{Sites: []*resolve.Site{resolver.NewMarker(heapImage, ingest.RuntimeHeap)}},
		classes:     map[string]*resolve.Site{}, kinds: map[*resolve.Place]siteKind{},
	}
}

// shown returns the stack to store, or nil if the sample counts for nothing. object is set for a Java object.
func (f *frames) shown(stack *resolve.Stack, birth bpf.Birth, object *resolve.Site) *resolve.Stack {
	sites, dropped := stack.Sites, inWrapper
	if birth.Moment == bpf.AtExit && len(sites) > 1 {
		sites = sites[1:]
	}
	switch leaf := f.kindOf(sites[0]); {
	case object != nil:
		dropped = inJVM
	case birth.Moment == bpf.InGo:
		dropped = inGoRuntime
	case birth.IsMapping && isGoMapping(sites), leaf == inJVM && !f.isHeap: // their objects are counted
		return nil
	case !birth.IsMapping, leaf == inPHP && !isPHPChunk(birth.Bytes):
	case leaf == inAllocator:
		return nil
	case leaf >= inRuntime:
		return &f.runtimeHeap
	}
	if first := slices.IndexFunc(sites, func(s *resolve.Site) bool { return f.kindOf(s) != dropped && f.kindOf(s) != inAllocator }); first > 0 {
		sites = sites[first:]
	}
	f.stack.Sites, f.stack.Truncated = f.stack.Sites[:0], stack.Truncated
	if object != nil {
		f.stack.Sites = append(f.stack.Sites, object)
	}
	f.stack.Sites = append(f.stack.Sites, sites...)
	return &f.stack
}

// isGoMapping reports whether Go's runtime has called mmap, as it does through the C library in a program with cgo.
func isGoMapping(sites []*resolve.Site) bool {
	return slices.ContainsFunc(sites[:min(len(sites), 3)], func(s *resolve.Site) bool {
		return strings.HasPrefix(s.Place().Frames[0].Method, "runtime.callCgoMmap")
	})
}

// isPHPChunk tells a part of PHP's heap, with or without room to align it, from one large string or array.
func isPHPChunk(bytes uint64) bool {
	const chunk = 2 << 20
	return bytes == chunk || bytes == 2*chunk-wholePages(1)
}

func (f *frames) kindOf(site *resolve.Site) siteKind {
	const maxRemembered = 1 << 14
	place := site.Place()
	kind := f.kinds[place]
	if kind == 0 {
		if kind = kindOf(place); len(f.kinds) == maxRemembered {
			clear(f.kinds)
		}
		f.kinds[place] = kind
	}
	return kind
}

func kindOf(place *resolve.Place) siteKind {
	function, image := place.Frames[len(place.Frames)-1], path.Base(place.Image)
	switch {
	case strings.HasPrefix(image, "libjvm.so"), isStub(place.Tier, function):
		return inJVM
	case place.Tier != resolve.Native:
		return inProgram
	case wrapperPattern.MatchString(function.Method):
		return inWrapper
	case strings.HasPrefix(function.Method, "runtime."), strings.HasPrefix(function.Method, "internal/runtime/"):
		return inGoRuntime
	case allocatorPattern.MatchString(image):
		return inAllocator
	case !owncode.Classify(owncode.Frame{Image: place.Image, Tier: place.Tier}).InRuntime:
		return inProgram
	case strings.Contains(image, "php"):
		return inPHP
	}
	return inRuntime
}

// isStub is false for generated code that has no name: it may be the very method that allocates.
func isStub(tier resolve.Tier, function resolve.Frame) bool {
	const underRuntime = true
	return tier == resolve.JIT && function.File == "" &&
		!owncode.Classify(owncode.Frame{Method: function.Method, Tier: tier}).IsOwn(underRuntime)
}

// object returns the frame for an object of a class.
func (f *frames) object(class []byte) *resolve.Site {
	site := f.classes[string(class)]
	if site == nil && len(f.classes) >= maxClasses && len(class) > 0 {
		return f.object(nil)
	} else if site == nil {
		site = f.resolver.NewMarker(heapImage, "[new "+javaName(string(class))+"]")
		f.classes[string(class)] = site
	}
	return site
}

var primitives = map[string]string{"B": "byte", "C": "char", "D": "double", "F": "float", "I": "int", "J": "long", "S": "short", "Z": "boolean"}

// javaName spells a class as Java's source does.
func javaName(class string) string {
	element := strings.TrimLeft(class, "[")
	brackets := strings.Repeat("[]", len(class)-len(element))
	switch {
	case class == "":
		return "?"
	case len(class) == bpf.MaxClassBytes:
		brackets = "…" + brackets
	}
	if element != class {
		if primitive := primitives[element]; primitive != "" {
			return primitive + brackets
		}
		element = strings.TrimSuffix(strings.TrimPrefix(element, "L"), ";")
	}
	return strings.ReplaceAll(hiddenClassPattern.ReplaceAllString(element, ""), "/", ".") + brackets
}
