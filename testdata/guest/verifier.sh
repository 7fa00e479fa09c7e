#!/bin/bash
# verifier.sh GUEST has the guest's kernel verify every BPF program, also those of the runtimes that no script starts.
cd "$(dirname "$0")/../.." || exit
CI=true GOARCH=${1%%-*} CGO_ENABLED=0 go test -trimpath -count=1 -vet=off -exec "'$PWD/.ci/guest/run' -n 2 $1" \
	./collector/internal/bpf -run 'TestTheVerifier'
