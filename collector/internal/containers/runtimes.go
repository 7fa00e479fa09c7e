package containers

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// find looks for a container's id in the files of each runtime.
func (f *files) find(p parsedPath) (identity, bool) {
	for _, in := range []func(parsedPath) (identity, bool){f.inContainerd, f.inDocker, f.inStorage} {
		if named, found := in(p); found {
			return named, true
		}
	}
	return identity{}, false
}

// containerdTasks holds NAMESPACE/ID/config.json for each running container. A shim works in one of these bundles.
const containerdTasks = "/io.containerd.runtime.v2.task/"

// ociSpec is what we need of a bundle's config.json.
type ociSpec struct {
	Annotations map[string]string
	Mounts      [256]struct{ Source string } // an array, so that a hostile file cannot make it large
}

func (f *files) bundle(namespace, id string) (*ociSpec, bool) {
	for _, state := range f.directories(containerdTasks, "/run/containerd", "/run/k3s/containerd", "/run/docker/containerd/daemon") {
		if spec := new(ociSpec); f.decode(path.Join(state, containerdTasks, namespace, id, "config.json"), into(spec)) {
			return spec, true
		}
	}
	return nil, false
}

const (
	kubernetesNamespace = "k8s.io"
	dockerNamespace     = "moby"
	pauseContainer      = "POD" // as CRI-O and Docker call it
)

func (f *files) inContainerd(p parsedPath) (identity, bool) {
	// The CRI plugin writes these annotations after any of the pod's own.
	if spec, found := f.bundle(kubernetesNamespace, p.id); found && spec.Annotations["io.kubernetes.cri.sandbox-name"] != "" {
		cri := func(key string) string { return spec.Annotations["io.kubernetes.cri."+key] }
		name := cri("container-name")
		if cri("container-type") == "sandbox" {
			name = pauseContainer
		}
		return inPod(cri("sandbox-namespace"), cri("sandbox-name"), name), true
	}
	// With the cgroupfs driver the cgroup is /NAMESPACE/ID.
	for _, namespace := range []string{"default", path.Base(path.Dir(p.top))} {
		if spec, found := f.bundle(namespace, p.id); found && namespace != dockerNamespace {
			return called(spec.Annotations["nerdctl/name"]), true
		}
	}
	return identity{}, false
}

func (f *files) inDocker(p parsedPath) (identity, bool) {
	own := "/containers/" + p.id + "/"
	roots := f.directories(own, "/var/lib/docker")
	if spec, found := f.bundle(dockerNamespace, p.id); found { // its /etc/hostname comes from Docker's data-root
		var sources []string
		for _, mount := range spec.Mounts {
			sources = append(sources, mount.Source)
		}
		roots = append(roots, before(own, sources)...)
	}
	for _, root := range roots {
		var config struct{ ID, Name string }
		if f.decode(root+own+"config.v2.json", into(&config)) && config.ID == p.id {
			return fromEngineName(strings.TrimPrefix(config.Name, "/"), p), true
		}
	}
	return identity{}, false
}

// inStorage reads the lists of containers/storage, which Podman and CRI-O share. CRI-O's config.json is no use: the
// pod's own annotations overwrite CRI-O's there.
func (f *files) inStorage(p parsedPath) (identity, bool) {
	var usual []string
	for _, driver := range []string{"overlay", "btrfs", "zfs", "vfs"} {
		usual = append(usual, "/var/lib/containers/storage/"+driver, "/run/containers/storage/"+driver)
	}
	var name string
	search := func(list *json.Decoder) error {
		_, err := list.Token() // [
		for err == nil && list.More() {
			var entry struct {
				ID    string
				Names [1]string
			}
			if err = list.Decode(&entry); err == nil && entry.ID == p.id {
				name = entry.Names[0]
				return nil
			}
		}
		return cmp.Or(err, fs.ErrNotExist)
	}
	for _, store := range f.directories("-containers/"+p.id+"/", usual...) {
		if f.decode(store+"-containers/containers.json", search) || f.decode(store+"-containers/volatile-containers.json", search) {
			return fromEngineName(name, p), true
		}
	}
	return identity{}, false
}

// startTime is how long a container may have a directory and no state yet, on a very slow machine.
const startTime = time.Minute

// runcNames returns, by cgroup, the containers of runc and crun that have a name where an engine would give an id.
// They come from ctr, or from a person.
func (f *files) runcNames() map[string]string {
	names := map[string]string{}
	root := os.DirFS(f.root)
	for _, pattern := range []string{"run/runc/*", "run/crun/*", "run/containerd/runc/*/*"} {
		dirs, _ := fs.Glob(root, pattern) // fails only for a bad pattern
		for _, dir := range dirs {
			name := called(path.Base(dir)).name
			if name == "" {
				continue
			}
			var runc struct {
				Dirs map[string]string `json:"cgroup_paths"`
			}
			var crun struct {
				Path string `json:"cgroup-path"`
			}
			switch {
			case f.decode("/"+dir+"/state.json", into(&runc)):
				names[runcCgroup(runc.Dirs)] = name
			case f.decode("/"+dir+"/status", into(&crun)):
				names[strings.Replace(crun.Path, ".scope/container", ".scope", 1)] = name
			default:
				f.unsettled = f.unsettled || isStarting(root, dir)
			}
		}
	}
	delete(names, "/")
	return names
}

// runcCgroup takes a container's directories by controller, where "" is version 2, and returns its cgroup.
func runcCgroup(dirs map[string]string) string {
	const mount = "/sys/fs/cgroup"
	if len(dirs) == 1 {
		return strings.TrimPrefix(dirs[""], mount)
	}
	_, below, _ := strings.Cut(strings.TrimPrefix(cmp.Or(dirs["perf_event"], dirs[""]), mount+"/"), "/")
	return "/" + below
}

// isStarting relies on runc and crun writing the state only once the container's first process is in its cgroup.
func isStarting(root fs.FS, dir string) bool {
	info, err := fs.Stat(root, dir)
	return err == nil && time.Since(info.ModTime()).Abs() < startTime
}
