#!/bin/bash
# Prints our licence, and the notices of all code that is linked into the binary. Run it at the top of the checkout.
set -euo pipefail
shopt -s nullglob nocaseglob
export CGO_ENABLED=0 LC_ALL=C

notice() { printf '\n\n======== %s\n\n' "$1" && cat "$2"; }

cat LICENSE
printf '\nThe proffs binary also holds the code below, each part under its own terms.\n'

# Distributions move the licence out of GOROOT. golang.org/x/sys has the same text. Listing a package downloads its
# module, which listing the module does not.
sys=$(go list -buildvcs=false -f '{{.Module.Dir}}' golang.org/x/sys/unix)
notice "Go's runtime and standard library" "$sys/LICENSE"

# A package's terms are in its own directory, and in those above it as far as its module's.
format='{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}	{{.Dir}}	{{$.Dir}}{{end}}{{end}}'
go list -buildvcs=false -deps -f "$format" ./cmd/proffs | while IFS=$'\t' read -r module top dir; do
	files=()
	while [[ $dir == "$top"* ]]; do
		files+=("$dir"/{licen[cs]e,copying,notice,patents}*)
		dir=${dir%/*}
	done
	if ((${#files[@]} == 0)); then
		echo "$module has no licence file, so it cannot be shipped" >&2
		exit 1
	fi
	for file in "${files[@]}"; do printf '%s\t%s\n' "$module${file#"$top"}" "$file"; done
done | sort -u | while IFS=$'\t' read -r title file; do
	notice "$title" "$file"
done
