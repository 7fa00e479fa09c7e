package owncode

import "testing"

func TestInstalledPackagesAreLibraries(t *testing.T) {
	for f, want := range map[Frame]bool{
		generated("Flask.run", "/venv/lib/python3.13/site-packages/flask/app.py"):                          true,
		generated("parse", "/app/node_modules/qs/index.js"):                                                true,
		generated("org.springframework.web.servlet.DispatcherServlet.doService", "DispatcherServlet.java"): true,
		inProgram("go.uber.org/zap.New", "/home/ann/go/pkg/mod/go.uber.org/zap@v1.27.0/logger.go"):         true,
		native("/usr/lib/libc.so.6", "malloc", ""):                                                         true,
		generated("Cart.total", "/app/cart.py"):                                                            false,
		generated("cart:total/1", ""):                                                                      false,
		inProgram("main", ""):                                                                              false,
	} {
		if IsLibrary(f) != want {
			t.Errorf("%v: want %t", f, want)
		}
	}
}
