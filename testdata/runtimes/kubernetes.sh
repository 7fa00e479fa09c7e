# containerd, by ctr and as a Kubernetes node, where proffs runs from its image as the DaemonSet says.
. /given/runtimes/common.sh
mount --make-rshared /

podman import -q --change 'ENTRYPOINT ["/burn"]' --change 'CMD ["nap", "1000000"]' image.tar burn
mkdir bin && cp /given/static/proffs bin && touch bin/copyright
podman build -q --network none -f /given/Containerfile -t proffs bin

# The CRI plugin gives every pod a CPU weight, for which there may be no controller.
cat >/usr/bin/runc-unweighted <<'END'
#!/bin/sh
case " $* " in *' create '*) sed -i 's/"shares":2//' config.json ;; esac
exec runc "$@"
END
chmod +x /usr/bin/runc-unweighted
cat >containerd.toml <<END
version = 2
state = "/run/unusual"
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/burn:latest"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
pod_annotations = ["*"]
options.BinaryName = "/usr/bin/runc-unweighted"
END
containerd --config containerd.toml 2>containerd.log &
eventually grep -q 'successfully booted' containerd.log
for image in burn proffs; do podman save -q $image | ctr -n k8s.io images import -; done
listed() { grep -q "ImageUpdate event.*localhost/$1" containerd.log; }
eventually listed proffs
kubelet() { python3.11 /given/runtimes/kubelet.py "$1"; }
stopped() { [[ $(ctr -n k8s.io tasks ls) != *"$1"* ]]; }

prof=/run/proffs/prof
daemon=$(kubelet /given/daemonset.yaml)
eventually test -e $prof/ctl
echo set hz=999 >$prof/counters/default/ctl
is "$(key pod "$prof/process/$(key pid $prof/status)/status")" kube-system/proffs
# Large tables have a place to go.
own=/proc/$(key pid $prof/status)
test -w "$own/root$(grep -z ^TMPDIR= $own/environ | tr -d '\0' | cut -d= -f2 | grep . || echo /var/tmp)"

cat >pod.yaml <<END
metadata:
  name: checkout-7d9f
  namespace: shop
  annotations: {io.kubernetes.cri.sandbox-name: other, io.kubernetes.cri.container-name: other}
spec:
  hostNetwork: true
  containers:
    - {name: app, image: "localhost/burn:latest", args: ["750"]}
    - {name: sidecar, image: "localhost/burn:latest", args: ["250"]}
END
for id in $(kubelet pod.yaml); do eventually stopped $id; done
true_shares containers app 75 sidecar 25
has "${id::12} +shop/checkout-7d9f +sidecar$" $prof/containers
within "$(pct hot $prof/pod/shop%2Fcheckout-7d9f/process/burn/methods)" 65 85

ctr -n k8s.io run --rm --cpu-shares 0 --null-io localhost/burn:latest by-ctr /burn 200
within "$(cat $prof/container/by-ctr/process/burn/samples)" 150 400
burn 200
within "$(pct hot "$prof/container/[host]/process/burn/methods")" 60 90

# A crash leaves a dead mount, which the next pod clears. The past goes on, and a stop unmounts.
on_disk() { [[ $(proffs cat past/containers) == *' app'* ]]; }
eventually on_disk
ctr -n k8s.io tasks kill -s KILL $daemon
eventually stopped $daemon
daemon=$(kubelet /given/daemonset.yaml)
eventually test -e $prof/ctl
has ' shop/checkout-7d9f +app$' $prof/past/containers
ctr -n k8s.io tasks kill $daemon
eventually stopped $daemon
is "$(mounts)" 0
