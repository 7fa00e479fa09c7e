package tree

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/report"
)

// namedCollection is a collection of what users have named: counters, sessions or maps. It lists the names as path
// elements, and gives child the name that an element stands for.
func namedCollection(cost access.Cost, names func(access.User) ([]string, error), child func(access.User, string) (Node, error)) Node {
	elements := func(user access.User) ([]string, error) {
		found, err := names(user)
		encoded := make([]string, len(found))
		for i, name := range found {
			encoded[i] = pathname.Encode(name)
		}
		return encoded, err
	}
	return collection(cost, elements, func(user access.User, element string) (Node, error) {
		pattern, err := pathname.Decode(element)
		if err != nil { // such as 50%, which can stand only for itself
			return child(user, element)
		}
		name := string(pattern)
		if pattern.MayBeCut() {
			all, err := names(user)
			if err != nil {
				return Node{}, err
			}
			if i := slices.IndexFunc(all, pattern.Match); i >= 0 {
				name = all[i]
			}
		}
		return child(user, name)
	})
}

// mistypedName marks a failed lookup for which the name that was meant is known.
type mistypedName struct{ error }

func (s mistypedName) Unwrap() error { return s.error }

// projectFile matches the files by which prompts, editors and version managers know a project.
var projectFile = regexp.MustCompile(`^(HEAD|CVS|_darcs|_FOSSIL_|node_modules|tags|TAGS|go\.(mod|work)|` +
	`(GNUm|M|m)akefile|(Gem|Rake|Pip|Docker|Just|Vagrant)file|CMakeLists\.txt|requirements\.txt|setup\.(py|cfg)|pom\.xml|mix\.exs|` +
	`(package|package-lock|composer|deno|global|tsconfig|jsconfig|compile_commands)\.json|.*\.(toml|ya?ml|lock|gradle|kts|sbt|ini))$`)

// isToolLookup reports names such as .git, HEAD and go.mod, which programs look for wherever they are. That must not replace
// the reason for a person's failure in `error`, and FUSE does not say whether a lookup is for a stat or an open.
func isToolLookup(name string) bool {
	return strings.HasPrefix(name, ".") || projectFile.MatchString(name)
}

// notFound suggests the nearest names, or else lists the choices. Those in unlisted are only suggested.
func notFound(what, name string, choices []string, unlisted ...string) error {
	hint := refusal.DidYouMean(name, slices.Concat(choices, unlisted))
	if hint == "" {
		return refusal.New(refusal.NotFound, "no %s %q%s", what, name, listChoices(choices))
	}
	return mistypedName{refusal.New(refusal.NotFound, "no %s %q%s", what, name, hint)}
}

// asComparison makes vs/SESSION blame the session for a name that it lacks, if there is no such session. That is the mistake
// in a path such as vs/time/1-2.
func (t *Tree) asComparison(dir Node, session string) Node {
	find := dir.child
	dir.child = func(user access.User, name string) (Node, error) {
		node, err := find(user, name)
		if err != nil {
			err = cmp.Or(t.findSession(session), err)
		}
		return node, err
	}
	return dir
}

// asView makes a view's directory say where a name that it lacks can be found.
func asView(dir Node, at report.Path) Node {
	find := dir.child
	dir.child = func(user access.User, name string) (Node, error) {
		node, err := find(user, name)
		if refusal.CauseOf(err) != refusal.NotFound {
			return node, err
		}
		if place := at.Elsewhere(name); place != "" {
			return Node{}, refusal.New(refusal.NotFound, "this view has no %s; read %s", name, place)
		}
		if _, mistyped := errors.AsType[mistypedName](err); !mistyped && !isToolLookup(name) && at.TakesPath() {
			return Node{}, refusal.New(refusal.NotFound, "no file or directory %q; write each / of a name as %%2F, as in %s%%2F%[1]s", name, at)
		}
		return Node{}, err
	}
	return dir
}
