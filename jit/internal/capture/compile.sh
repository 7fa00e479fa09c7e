#!/bin/bash
# Compiles a BPF program: compile.sh NAME.bpf.c [OBJECT]. The same source gives the same bytes wherever it is, with this
# version of clang. The object keeps its BTF, which has the types of the maps and the lines for the verifier's messages.
set -euo pipefail
include=$(cd "$(dirname "$0")/include" && pwd)
object=$(realpath "${2:-${1%.c}.o}")
cd "$(dirname "$1")"
clang-14 -target bpfel -mcpu=v3 -O2 -g -Wall -Werror -Wno-unused-function -Wno-bitwise-op-parentheses -nostdinc \
	-I "$include" -fdebug-prefix-map="$include"=. -fdebug-compilation-dir=. -c "$(basename "$1")" -o "$object"
llvm-strip-14 --strip-debug "$object"
