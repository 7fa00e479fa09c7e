# Containers, pods and units by name, with cgroups and files laid out as each runtime does it. It needs no runtime, and
# works with whichever version of cgroups is mounted.
unified=$(findmnt -nf -t cgroup2 -o TARGET || true)
perf=$(findmnt -nf -t cgroup -O perf_event -o TARGET || true)
# In version 1, systemd has a hierarchy of its own, and only runtimes use that of perf_event.
of_units="$unified ${perf:+$(findmnt -nf -t cgroup -O name=systemd -o TARGET)}"
of_containers="$of_units $perf"
new_id() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
top=$(new_id | cut -c-8)
remove_cgroups() { for mount in $of_containers; do [[ ! -d $mount/$top ]] || find "$mount/$top" -depth -type d -delete; done; }
trap 'kill $(jobs -p) 2>/dev/null && wait; remove_cgroups' EXIT

# inside MOUNTS CGROUP COMMAND...
inside() (
	for mount in $1; do
		mkdir -p "$mount/$top/$2"
		echo $BASHPID >"$mount/$top/$2/cgroup.procs"
	done
	exec "${@:3}"
)
# touches PAGES stays until its samples are read, as in version 1 their unit comes from /proc.
touches=(sh -c 'burn faults "$0"; cat /prof/samples >/dev/null')
write() { mkdir -p "${1%/*}" && cat >"$1"; }
cells() { awk '$1 != "#" { $1 = $2 = ""; print substr($0, 3) }' "$1" | sort; }
# shares TABLE NAME PCT...; and has_samples VIEW NAME: the view has all the samples of that row of `containers`.
shares() { for ((i = 2; i < $#; i += 2)); do is "$(pct "${!i}" "$1")" "${@:i+1:1}"; done; }
has_samples() { is "$(cat "$1/samples")" "$(awk -v name="$2" '$NF == name { print $1 }' $view/containers)"; }

docker=$(new_id) podman=$(new_id) crio=$(new_id) containerd=$(new_id) uid=0b5e11aa-2f0c-4d1b-9e55-3c1f00d2a7c4
storage=/var/lib/containers/storage/overlay-containers
write /var/lib/docker/containers/$docker/config.v2.json <<<"{\"State\": {}, \"ID\": \"$docker\", \"Name\": \"/web\"}"
write $storage/containers.json <<<"[{\"id\": \"$podman\", \"names\": [\"batch\"]}]"
write $storage/volatile-containers.json <<<"[{\"id\": \"$crio\", \"names\": [\"k8s_db_orders-0_shop_${uid}_0\"]}]"
write /run/containerd/io.containerd.runtime.v2.task/k8s.io/$containerd/config.json <<END
{"annotations": {"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.container-name": "app",
	"io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "checkout-7d9f"}}
END

proffs mount --paused /prof
# Page faults are exact on any machine. The ring must also hold those of all else that runs meanwhile.
echo new default page-faults period=1 stacks=off ring=16M replace >/prof/ctl
inside "$of_containers" docker/$docker "${touches[@]}" 400
inside "$of_containers" machine.slice/libpod-$podman.scope/container "${touches[@]}" 200
inside "$of_containers" kubepods.slice/kubepods-pod${uid//-/_}.slice/crio-$crio.scope "${touches[@]}" 200
inside "$of_containers" kubepods/burstable/pod1${uid:1}/$containerd "${touches[@]}" 400
inside "$of_units" system.slice/nginx-$top.service "${touches[@]}" 600
inside "$of_units" system.slice/cron-$top.service "${touches[@]}" 200
echo stop >/prof/ctl
echo save first >/prof/ctl
remove_cgroups
rm -r /var/lib/docker /run/containerd

for view in /prof{,/past,/sessions/first}/process/burn; do
	is "$(cells $view/containers)" "$(sort <<<"- - [host]
${docker::12} - web
${podman::12} - batch
${crio::12} shop/orders-0 db
${containerd::12} shop/checkout-7d9f app")"
	shares $view/method/touch/containers web 20 batch 10 db 10 app 20 '[host]' 40
	shares $view/method/touch/services nginx-$top.service 30 cron-$top.service 10
	for step in container/web container/${docker::6} container/$docker; do has_samples $view/$step web; done
	for step in pod/checkout-7d9f pod/shop%2Fcheckout-7d9f; do has_samples $view/$step app; done
	is "$(cat $view/service/nginx-$top/samples)" "$(cat $view/service/nginx-$top.service/samples)"
	is "$(cat $view/service/nginx-$top/method/touch/samples)" 600
done
has "^service cron-$top.service" "/prof/$(grep -o 'process/[0-9~]*' /prof/process/burn/service/cron-$top/processes.json)/status"
has ' web$' /prof/vs/first/containers
has 'did you mean container/batch' /prof/container/bacth/methods
has 'checkout-7d9f' <(zcat /prof/pprof | tr -d '\0')

# Counters on one container and one unit see those alone.
gated() { inside "$1" "$2" sh -c 'echo >"$0.ready"; read go <"$0"; exec burn 100' "$3" & }
mkfifo one other
gated "$of_containers" machine.slice/libpod-$podman.scope one
gated "$of_units" system.slice/nginx-$top.service other
eventually test -e one.ready -a -e other.ready
printf '%s\n' 'new c cpu-clock hz=999 container=batch' "new s cpu-clock hz=999 service=nginx-$top" 'new w wait container=batch' >/prof/ctl
has '^new c cpu-clock hz=999 container=batch$' /prof/ctl
has "^new s cpu-clock hz=999 service=nginx-$top$" /prof/ctl
refused 'new x cpu-clock container=bacth' 'No such file' 'did you mean batch'
refused "new x cpu-clock service=nginy-$top" 'No such file' "did you mean nginx-$top.service"
refused 'new x cpu-clock container=batch pid=1' 'Invalid argument' 'exclude each other'
refused 'new x cpu-clock service=' 'Invalid argument' 'has no value'
echo >one && echo >other && wait
is "$(cells /prof/counters/c/containers)" "${podman::12} - batch"
is "$(cells /prof/counters/w/containers)" "${podman::12} - batch"
is "$(cells /prof/counters/s/services)" "nginx-$top.service"

# A file that is missing, huge or corrupt leaves the id. A container's own cgroups change nothing.
printf 'delete c\ndelete s\ndelete w\nreset\nstart\n' >/prof/ctl
missing=$(new_id) huge=$(new_id) corrupt=$(new_id)
write /var/lib/docker/containers/$huge/config.v2.json <<<"{\"ID\": \"$huge\", \"Name\": \"/huge\", \"Path\": \""
truncate -s 100G /var/lib/docker/containers/$huge/config.v2.json
write /var/lib/docker/containers/$corrupt/config.v2.json <<<"{\"ID\": \"$corrupt\", \"Name\": [}"
for id in $missing $huge $corrupt; do inside "$of_containers" docker/$id/nginx.service/libpod-$podman.scope burn faults 50; done
is "$(cells /prof/process/burn/containers)" "$(for id in $missing $huge $corrupt; do echo "${id::12} - ${id::12}"; done | sort)"
is "$(cells /prof/process/burn/services)" '[none]'

# A container is named while it sleeps, so its files may be gone by its first sample. A busy machine may need a few tries.
named_in_time() {
	local id=$(new_id)
	write /var/lib/docker/containers/$id/config.v2.json <<<"{\"ID\": \"$id\", \"Name\": \"/sleepy\"}"
	for mount in $of_containers; do mkdir "$mount/$top/docker/$id"; done
	sleep 1
	rm -r /var/lib/docker/containers/$id
	inside "$of_containers" docker/$id burn faults 50
	(($(cat /prof/container/sleepy/samples) > 0))
}
eventually named_in_time
printf 'reset\nshutdown\n' >/prof/ctl
