# The guests, and where their files are kept.
guests=${PROFFS_TEST_TOOLS:-/var/cache/proffs-test}/guests

die() {
	echo "$*" >&2
	exit 125
}

# describe_guest NAME sets the variables that say what to fetch and how to start it.
describe_guest() {
	case $1 in
	amd64-5.10) suite=bullseye package=linux-image-amd64 ;;
	amd64-6.1) suite=bookworm package=linux-image-amd64 ;;
	amd64-6.12) suite=bookworm package=linux-image-6.12-amd64 ;;
	arm64-5.10) suite=bullseye package=linux-image-arm64 ;;
	arm64-6.1) suite=bookworm package=linux-image-arm64 ;;
	arm64-6.12) suite=bookworm package=linux-image-6.12-arm64 ;;
	arm64-6.12-16k) suite=bookworm package=linux-image-6.12-arm64-16k ;;
	*) die "no guest '$1'; there are amd64-5.10, -6.1 and -6.12, and arm64-5.10, -6.1, -6.12 and -6.12-16k" ;;
	esac
	arch=${1%%-*} kernel=$guests/$1 root=$guests/${1%%-*}
	case $arch in
	amd64)
		qemu_package=qemu-system-x86 triple=x86_64-linux-gnu console=ttyS0 perf_event_open=298
		qemu=(qemu-system-x86_64 -machine q35 -cpu Westmere)
		;;
	arm64)
		# The standard cipher for return addresses, and wide vectors, are slow to emulate.
		qemu_package=qemu-system-arm triple=aarch64-linux-gnu console=ttyAMA0 perf_event_open=241
		qemu=(qemu-system-aarch64 -machine virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off,sme=off,lpa2=off)
		;;
	esac
}
