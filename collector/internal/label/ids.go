package label

import (
	"slices"
	"strings"
)

// The digits of a container's id: all, as tables show it, and the fewest that select it.
const (
	idDigits      = 64
	shortIDDigits = 12
	leastIDDigits = 4
)

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// IsID reports whether a text is a container's id, whole or short. No container has such a name.
func IsID(text string) bool { return len(text) >= shortIDDigits && isHex(text) }

// ShortID returns an id as tables show it.
func ShortID(id string) string { return id[:min(len(id), shortIDDigits)] }

// StartsID reports whether a text is enough of the start of an id to select it.
func StartsID(id, text string) bool {
	return len(text) >= leastIDDigits && IsID(id) && strings.HasPrefix(id, text)
}

// IDIn returns the container id in one element of a cgroup's path, or "". Docker, containerd, CRI-O and Podman name a
// cgroup ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID.
func IDIn(element string) string {
	id := strings.TrimSuffix(element[strings.LastIndexAny(element, "-:")+1:], ".scope")
	if len(id) != idDigits || !isHex(id) || strings.Contains(element, "conmon-") { // conmon watches a container from outside it
		return ""
	}
	return id
}

// innermostID differs from the label ContainerID only where one container runs inside another.
func innermostID(v *Values) string {
	for _, element := range slices.Backward(strings.Split(v[Cgroup], "/")) {
		if id := IDIn(element); id != "" {
			return id
		}
	}
	return ""
}
