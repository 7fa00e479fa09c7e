#!/bin/sh
# container.sh DIR CMD…: runs CMD as process 1 of new PID, mount and cgroup namespaces. Its root is an overlay on ours,
# with an empty /tmp, and with a copy of DIR at /opt/boxed, which nothing outside can see.
set -e
if [ $$ != 1 ]; then
	exec unshare --pid --fork --kill-child --mount --cgroup sh "$0" "$@"
fi
files=$1
shift
cd "$files"
mkdir -p .layers
mount -t tmpfs layers .layers
mkdir -p .layers/upper/opt/boxed .layers/work .layers/root
cp -r ./* .layers/upper/opt/boxed
cd .layers
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
cd root
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs tmp tmp
mount --rbind /dev dev
pivot_root . mnt
umount -l /mnt
cd /tmp
exec "$@"
