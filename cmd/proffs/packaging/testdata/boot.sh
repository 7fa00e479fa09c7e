# Boots systemd as process 1 of a container, to run service.sh, or the script $1. It has none of the system's units, some of which would
# change the kernel's settings, and its only cgroups are those below the test's own.
. /test/common.sh

rm -rf /etc/systemd/system* /usr/lib/systemd/system{,-generators,-environment-generators,.conf.d}
mkdir /etc/systemd/system
for target in sysinit basic multi-user; do printf '[Unit]\nDescription=%s\n' $target >/etc/systemd/system/$target.target; done
cat >/etc/systemd/system/test.service <<END
[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
ExecStart=/bin/bash ${1:-/test/service.sh}
Environment=PATH=$PATH HOME=/root
WorkingDirectory=/tmp
StandardOutput=append:/tmp/service.out
END
mount -t cgroup2 cgroup2 /sys/fs/cgroup
status=0
container=proffs-test unshare --pid --fork --kill-child --mount --mount-proc sh -c 'mount --bind -o ro /proc/sys /proc/sys &&
	exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod /lib/systemd/systemd --unit=test.service' || status=$?
cat service.out
is $status 0
has 'the end' service.out
