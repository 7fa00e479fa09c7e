package label

import (
	"maps"
	"strings"
	"testing"
)

func TestEveryLabelHasItsOwnNames(t *testing.T) {
	keys := map[string]bool{}
	for l := range Label(Count) {
		d := Lookup(l)
		for _, a := range d.Attributes {
			if keys[a.Key] {
				t.Errorf("two attributes have the key %s", a.Key)
			}
			keys[a.Key] = true
		}
		if parsed, ok := Parse(d.Name); !ok || parsed != l || d.Name == "" {
			t.Errorf("the name %q gives label %d, not %d", d.Name, parsed, l)
		}
	}
	if l, ok := Parse("threads"); ok {
		t.Errorf("a name that no label has gives %v", l)
	}
}

func TestAttributes(t *testing.T) {
	id := strings.Repeat("c0ffee12", 8)
	cgroup := "/system.slice/docker-" + id + ".scope"
	for values, want := range map[Values]map[string]string{
		{Cgroup: Unknown, Container: Unknown, Service: Unknown}:   {},
		{Cgroup: "/", Container: Host, Service: NoService}:        {"process.linux.cgroup": "0::/"},
		{Container: Host, Service: "nginx.service"}:               {"systemd.unit.name": "nginx.service"},
		{Container: "web", Pod: "[other]"}:                        {"container.name": "web"},
		{Cgroup: cgroup, ContainerID: id, Container: ShortID(id)}: {"process.linux.cgroup": "0::" + cgroup, "container.id": id},
		{Container: "web", Pod: "shop/checkout", Service: NoService}: {
			"container.name": "web", "k8s.container.name": "web", "k8s.namespace.name": "shop", "k8s.pod.name": "checkout",
		},
	} {
		got := map[string]string{}
		for l := range Label(Count) {
			for _, a := range Lookup(l).Attributes {
				if value := a.Value(&values); value != "" {
					got[a.Key] = value
				}
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", values, got, want)
		}
	}
}

func TestContainerID(t *testing.T) {
	id, outer := strings.Repeat("9f", 32), strings.Repeat("1", 64)
	for cgroup, want := range map[string]string{
		"/docker/" + id: id,
		"/kubepods/burstable/pod1d5b8a3e-52c7-4a1e-9d0e-3f6a7b8c9d0e/" + id:            id,
		"/kubepods.slice/kubepods-pod1d5b.slice/cri-containerd-" + id + ".scope":       id,
		"/system.slice/containerd.service/kubepods-pod1d5b.slice:cri-containerd:" + id: id,
		"/kubepods.slice/crio-" + id + ".scope":                                        id,
		"/machine.slice/libpod-" + id + ".scope/container":                             id,
		"/docker/" + outer + "/docker/" + id:                                           id,
		"/machine.slice/libpod-conmon-" + id + ".scope":                                "",
		"/system.slice/docker.service":                                                 "",
		"/docker/" + id + "0":                                                          "",
		"/":                                                                            "",
	} {
		if got := innermostID(&Values{Cgroup: cgroup}); got != want {
			t.Errorf("%s: got %q, want %q", cgroup, got, want)
		}
	}
}
