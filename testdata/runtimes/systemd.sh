# Two units of a real systemd, and Podman with its cgroup driver.
. /given/runtimes/common.sh
if [[ $(</proc/1/comm) != systemd ]]; then
	umount /sys/fs/cgroup
	exec bash /test/boot.sh /given/runtimes/systemd.sh
fi

unit() { printf '[Service]\nType=oneshot\nExecStart=%s\n' "$2" >"/etc/systemd/system/$1.service"; }
unit web '/given/bin/burn 750'
unit batch@ '/given/bin/burn 250'
unit idle '/bin/sh -c "read go </tmp/gate; /given/bin/burn 100"'
start_profiling
systemctl start web batch@nightly
true_shares services web.service 75 batch@nightly.service 25

mkfifo gate
systemctl start --no-block idle
exec 3>gate
echo new idle cpu-clock hz=999 service=idle >/prof/ctl
echo >&3
systemctl start web
eventually grep -q ' hot$' /prof/counters/idle/methods
is "$(pct idle.service /prof/counters/idle/services)" 100

podman import -q image.tar burn
podman --cgroup-manager systemd run --rm --name scoped burn /burn 200
has ' /machine.slice/libpod-[0-9a-f]{64}.scope$' /prof/container/scoped/cgroups
# As Quadlet runs it, inside its unit.
unit split "$(type -P podman) run --rm --cgroups split --name payload burn /burn 200"
systemctl start split
is "$(pct split.service /prof/container/payload/services)" 100
echo the end
