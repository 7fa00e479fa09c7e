package owncode

import (
	"slices"
	"strings"
)

// packageDirs is where package managers put other people's code.
var packageDirs = []string{"/site-packages/", "/dist-packages/", "/node_modules/", "/gems/", "/vendor/", "/pkg/mod/", "/.cargo/registry/"}

// javaFrameworks have deep stacks. Java's frames have no path, so only their names can tell.
var javaFrameworks = []string{
	"org.springframework.", "org.apache.catalina.", "org.apache.coyote.", "org.apache.tomcat.", "org.eclipse.jetty.", "org.glassfish.",
	"org.hibernate.", "org.junit.", "io.netty.", "io.undertow.", "io.grpc.", "io.vertx.", "reactor.", "jakarta.", "kotlinx.", "akka.",
	"com.fasterxml.", "com.google.common.",
}

// IsLibrary reports whether a frame is not the program's own, or is likely to be of a package that the program uses.
// That is a guess, good for deciding what to show first but not for counting.
func IsLibrary(f Frame) bool {
	return hasPrefix(f.Method, javaFrameworks...) || slices.ContainsFunc(packageDirs, func(dir string) bool { return strings.Contains(f.File, dir) }) ||
		!Classify(f).IsOwn(false)
}
