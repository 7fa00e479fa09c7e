# Podman, as root and as a user, and runc and crun by themselves.
. /given/runtimes/common.sh

podman import -q image.tar burn
start_profiling
# Two containers of one image, which are gone within a second. One tries every way to pass as the other.
podman run --rm --name web --cidfile web.id burn /burn 750
podman run --rm --name batch --hostname web --label name=web --annotation nerdctl/name=web \
	--annotation io.kubernetes.cri.sandbox-name=web --annotation io.kubernetes.cri-o.Name=web burn /burn 250
true_shares containers web 75 batch 25
has "$(cut -c-12 web.id) +- +web$" /prof/containers
within "$(pct hot /prof/container/web/process/burn/methods)" 65 85

# A counter for one, whose runtime keeps its files in an unusual place.
elsewhere=(podman --root /tmp/store --runroot /tmp/runstore --tmpdir /tmp/libpod)
"${elsewhere[@]}" import -q image.tar burn
"${elsewhere[@]}" run -d --name far burn /burn nap 1000000
status=/prof/process/$("${elsewhere[@]}" inspect -f '{{.State.Pid}}' far)/status
is "$(key container "$status") $(key pod "$status") $(key service "$status")" 'far - [none]'
echo new far cpu-clock hz=999 container=far >/prof/ctl
"${elsewhere[@]}" exec far /burn 100
burn 100
is "$(pct far /prof/counters/far/containers)" 100
"${elsewhere[@]}" rm -f -t 0 far
has 'has been removed' /prof/counters/far/methods

# With no engine, a container has a name and no id.
for runtime in runc crun; do
	mkdir $runtime && cp -r rootfs $runtime
	$runtime spec --bundle $runtime
	python3.11 - $runtime/config.json <<-END
		import json, sys
		spec = json.load(open(sys.argv[1]))
		spec["process"].update(terminal=False, args=["/burn", "200"])
		del spec["linux"]["resources"]
		json.dump(spec, open(sys.argv[1], "w"))
	END
	$runtime run --bundle $runtime by-$runtime </dev/null
	within "$(cat /prof/container/by-$runtime/process/burn/samples)" 150 400
	has " - +- +by-$runtime$" /prof/containers
done

# A user's container, in the cgroups that systemd would hand to that user.
manager=/user.slice/user-54301.slice/user@54301.service
mkdir -p /sys/fs/cgroup$manager/app.slice/shell.scope /run/user/54301
chown -R alice /sys/fs/cgroup$manager /run/user/54301
echo alice:200000:65536 | tee /etc/subuid >/etc/subgid
as_alice() (
	echo $BASHPID >/sys/fs/cgroup$manager/app.slice/shell.scope/cgroup.procs
	as alice XDG_RUNTIME_DIR=/run/user/54301 "$@"
)
as_alice podman import -q image.tar burn
as_alice podman --runtime crun run --rm --name hers --pid host --cgroup-parent $manager/containers burn /burn 300
within "$(cat /prof/container/hers/process/burn/samples)" 250 600
has ' user@54301.service/shell.scope$' /prof/services
as bob cat /prof/containers | lacks 'hers|web'
