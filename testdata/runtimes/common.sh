# What the scripts with real container runtimes share. Each runs on a machine of its own, with cgroup version 2.
. /test/common.sh

mountpoint -q /sys/fs/cgroup || mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/shm /etc/containers
chmod 1777 /dev/shm
[[ -e /dev/full ]] || { mknod -m 666 /dev/full c 1 7 && mknod -m 666 /dev/tty c 5 0; } # a runtime that may not make them binds ours
# The cgroups here may have no controllers.
cat >/etc/containers/containers.conf <<END
[containers]
default_sysctls = []
default_ulimits = []
pids_limit = 0
netns = "none"
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
runtime = "runc"
events_logger = "none"
END

# The image's one file is a static burn.
mkdir -p rootfs
cp /given/bin/burn rootfs
tar -cf image.tar -C rootfs burn

start_profiling() {
	proffs mount --paused /prof
	echo set hz=999 >/prof/counters/default/ctl
	echo start >/prof/ctl
}

# true_shares TABLE NAME PCT...: within 3 points, live and in the past.
true_shares() {
	local view i
	for view in "${prof:-/prof}"{,/past}/process/burn; do
		cat "$view/$1"
		for ((i = 2; i < $#; i += 2)); do within "$(pct "${!i}" "$view/$1")" $((${@:i+1:1} - 3)) $((${@:i+1:1} + 2)); done
	done
}
