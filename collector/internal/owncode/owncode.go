// Package owncode tells a program's own code from that of the kernel, system libraries, runtimes and standard
// libraries. It goes by names and paths alone, so a session gives the same answer on any machine.
//
// Other people's packages count as the program's own, since no rule tells them from it.
package owncode

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/proffs/proffs/collector/internal/store"
)

// Frame is what is known of one frame. File is "" if it is not known.
type Frame struct {
	Image, Method, File string
	Tier                store.Tier
}

// Class is what a frame says by itself.
type Class struct {
	// InRuntime means that the frame is part of a runtime that proffs reads, or is code that a runtime compiled from a file.
	InRuntime bool

	own bool
	// mayBeStub is for generated code with no source file. Under such a runtime it is one of the runtime's stubs or
	// builtins. Of any other JIT's code, no more than a name is ever known.
	mayBeStub bool
}

// IsOwn reports whether the frame is the program's own, given whether any of its callers is InRuntime.
func (c Class) IsOwn(underRuntime bool) bool { return c.own && (!c.mayBeStub || !underRuntime) }

// Classify looks at one frame. Code that has no name and is in no library counts as own, so that its time stays marked
// and is not given to its caller.
func Classify(f Frame) Class {
	switch {
	case f.Tier == store.Kernel, f.Tier == store.NoTier, f.Image == "[vdso]":
		return Class{}
	case f.Tier != store.Native:
		return classifyGenerated(f)
	case runtimeImage.MatchString(path.Base(f.Image)):
		return Class{InRuntime: true}
	}
	return Class{own: !isSystemLibrary(f.Image) && !isStandardC(f) && !isStandardRust(f) && !isStandardGo(f)}
}

var (
	runtimeImage = regexp.MustCompile(`^(node|nodejs|java|dotnet|python[0-9.]*[dt]?|ruby[0-9.]*|(ls)?php(-fpm|-cgi)?[0-9.]*)( \(deleted\))?$|` +
		`^lib(coreclr|clrjit|clrgc|hostfxr|hostpolicy|System\.[\w.]+)\.so|` +
		`^(libruby|libphp|mod_php)[-0-9.]*\.so|` +
		`^lib(node|python[0-9.]*[dt]?|jvm|java|jli|jimage|jsvml|simdsort|nio|net|extnet|zip|verify|instrument|management(_ext)?)\.so`)
	// Languages' support libraries, which Conda, Nix and rustup keep in directories of their own.
	supportLibrary = regexp.MustCompile(`^(ld|ld-[\w.-]+|lib(c|m|mvec|dl|rt|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|unwind|gomp|omp|std)(-[0-9a-f.]+)?)\.so`)
	sharedObject   = regexp.MustCompile(`\.so(\.[^/]*| \(deleted\))?$`)
	libraryDir     = regexp.MustCompile(`^(/usr|/usr/local)?/lib(32|64|x32)?/|/lib-dynload/|/lib/php/|/lib/ruby/[0-9.]+/`)
)

// isSystemLibrary is false for a program in a library directory, where Debian keeps PostgreSQL and the compiler.
func isSystemLibrary(image string) bool {
	return sharedObject.MatchString(image) && (libraryDir.MatchString(image) || supportLibrary.MatchString(path.Base(image)))
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

var (
	compilerHeader = regexp.MustCompile(`/include/c\+\+/|/lib/(gcc|clang)/.*/include/|^/usr/include/([\w-]+-linux-\w+/)?(bits/|sys/|[^/]+$)`)
	// The functions of a statically linked C library that take most time, among those whose names are not reserved.
	staticLibc = regexp.MustCompile(`^(malloc|calloc|realloc|free|cfree|malloc_consolidate|sysmalloc|unlink_chunk|qsort(_r)?|msort_with_tmp|` +
		`mem(cpy|move|set|cmp|chr)|str(len|nlen|cmp|ncmp|cpy|chr|rchr|str)|v?(f|s|sn)?printf|f?(read|write)|syscall|clone3?|start_thread|` +
		`u?sleep|(clock_)?nanosleep|clock_gettime|p?poll|epoll_p?wait|pthread_(mutex|cond|rwlock|join|create)\w*)$`)
)

// isStandardC knows the parts of the C and C++ libraries that are inlined or linked into a program.
func isStandardC(f Frame) bool {
	reserved := hasPrefix(f.Method, "__", "_IO_", "_int_", "_dl_", "_Unwind_") || f.Method == "_start"
	return reserved || hasPrefix(f.Method, "std::", "operator new", "operator delete") || strings.HasSuffix(f.Method, "@plt") ||
		compilerHeader.MatchString(f.File) || f.File == "" && staticLibc.MatchString(f.Method)
}

// rustStandardName matches what is in a module of the standard library, and its impls for its own, generic or primitive
// types. A C++ namespace may be called core too, but seldom has a lower-case one within it.
var rustStandardName = regexp.MustCompile(
	`^(<[&*]?(mut |const )?(dyn )?)?(std|core|alloc|hashbrown)::[a-z_0-9]+::|^<[&*]?(mut |const )?(\w+|\[\w+\])(>::| as (std|core|alloc)::)`)

func isStandardRust(f Frame) bool {
	if f.File != "" {
		return hasPrefix(f.File, "/rustc/", "/rust/deps/") || strings.Contains(f.File, "/rustlib/src/rust/") ||
			hasPrefix(f.File, "library/std/", "library/core/", "library/alloc/")
	}
	return rustStandardName.MatchString(f.Method)
}

// goStandardDirs is the top directories of Go's standard library. A path with no dot would not do, since a program's own
// module may have one.
const goStandardDirs = `(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|` +
	`flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|simd|slices|` +
	`sort|strconv|strings|structs|sync|syscall|testing|text|time|unicode|unique|vendor|weak)`

var (
	goStandardName = regexp.MustCompile(`^` + goStandardDirs + `(/|\.[^/]*$|\.[^/]*\[)`)
	// Some of the library's assembly has no package in its name, as aeshashbody.
	goStandardAssembly = regexp.MustCompile(`(^|/src/)` + goStandardDirs + `/.*\.s$`)
)

func isStandardGo(f Frame) bool {
	switch {
	case f.File == "<autogenerated>":
		return true
	case strings.Contains(f.Method, "."):
		return goStandardName.MatchString(f.Method)
	}
	return strings.HasSuffix(f.File, ".s") && goStandardAssembly.MatchString(f.File)
}

var (
	scriptLibrary = regexp.MustCompile(`/lib(64)?/(python3\.[0-9]+t?|([\w-]+-linux-\w+/)?ruby/([0-9]+\.[0-9.]+|vendor_ruby/rubygems))/`)
	// A Java method has no file if its class was compiled without debug information.
	javaMethod = regexp.MustCompile(`^[^/ ][^ ]*\.[^ .]+$`)
)

func classifyGenerated(f Frame) Class {
	switch {
	case f.Method == store.UnknownName, f.Method == "[ambiguous]", f.Method == store.OtherName:
		return Class{own: true}
	case f.File != "" && !strings.HasSuffix(f.File, ".java") && !strings.HasSuffix(f.File, ".kt") && !strings.HasSuffix(f.File, ".scala"):
		installed := strings.Contains(f.File, "/site-packages/") || strings.Contains(f.File, "/dist-packages/")
		standard := hasPrefix(f.File, "node:", "<frozen ", "<internal:") || scriptLibrary.MatchString(f.File) && !installed
		return Class{InRuntime: true, own: !standard}
	case hasPrefix(f.Method, "java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.", "System.", "Microsoft.", "Internal.", "Interop."):
		return Class{InRuntime: true}
	case f.File != "":
		return Class{InRuntime: true, own: true}
	}
	bytecodeHandler := strings.HasSuffix(f.Method, ".Wide") || strings.HasSuffix(f.Method, ".ExtraWide")
	rubyInC := f.Tier == store.Interpreted && f.Method != "" && unicode.IsUpper(rune(f.Method[0])) // Java's start with a package
	return Class{own: true, mayBeStub: bytecodeHandler || rubyInC || !javaMethod.MatchString(f.Method)}
}
