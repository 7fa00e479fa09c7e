// Command manyfuncs builds x86-64 programs with very many functions, from assembly:
//
//	manyfuncs [-functions N] PROGRAM...
//
// Each program is another build, whose functions are build000::…, build001::… and so on. It takes the seconds of CPU
// time to burn, and spends them all over its functions named called_N. Those between them, never_N, do not run.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
)

const driver = `
#include <stdlib.h>
#include <time.h>
extern char functions[];
int main(int argc, char **argv) {
	for (double seconds = argc > 1 ? atof(argv[1]) : 1; clock() < seconds * CLOCKS_PER_SEC;)
		for (int i = 0; i < 1000; i++)
			((void (*)(void))(functions + 16 * 3 * (random() % (FUNCTIONS / 3))))();
}
`

// body fits in 16 bytes, and needs its unwind rules.
const body = `
.macro function name
.type \name, @function
\name: .cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov $4000, %ebp
1:	dec %ebp
	jnz 1b
	pop %rbp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
.size \name, .-\name
.fill 4, 1, 0xcc
.endm
.section .note.GNU-stack, "", @progbits
.text
.globl functions
functions:
`

func main() {
	count := flag.Int("functions", 500_000, "how many functions each program has")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: manyfuncs [-functions N] PROGRAM...")
	}
	object := flag.Arg(0) + ".o"
	defer os.Remove(object)
	assembled := assemble(*count, object)
	for i, program := range flag.Args() {
		check(os.WriteFile(object, bytes.ReplaceAll(assembled, []byte("build000"), fmt.Appendf(nil, "build%03d", i%1000)), 0o600))
		link := exec.Command("gcc", "-O1", fmt.Sprint("-DFUNCTIONS=", *count), "-o", program, object, "-xc", "-")
		link.Stdin, link.Stderr = strings.NewReader(driver), os.Stderr
		check(link.Run())
	}
}

func assemble(count int, object string) []byte {
	as := exec.Command("as", "-o", object)
	as.Stderr = os.Stderr
	pipe, err := as.StdinPipe()
	check(err)
	check(as.Start())
	source := bufio.NewWriter(pipe)
	_, _ = source.WriteString(body) // Flush has the error
	for i := range count {
		name := fmt.Sprint("never_", i)
		if i%3 == 0 {
			name = fmt.Sprint("called_", i)
		}
		fmt.Fprintf(source, "function _ZN8build0007storage11Transaction%d%sERKNS_7RequestEPKcm\n", len(name), name)
	}
	check(source.Flush())
	check(pipe.Close())
	check(as.Wait())
	assembled, err := os.ReadFile(object)
	check(err)
	return assembled
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
