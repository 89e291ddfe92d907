package repotest

import (
	"path"
	"slices"
	"testing"
)

// layers runs from the bottom up: no package depends on one in a later line. A
// package without an entry belongs with its nearest parent that has one, other
// than the root.
var layers = [][]string{
	{"store", "internal/driver", "internal/existing", "internal/stores", "internal/pattern", "internal/turns"},
	{"internal/engine", "internal/driver/redis", "internal/driver/cache", "internal/ledger", "internal/form"},
	{"codec", "internal/record", "internal/fixed", "internal/description"},
	{"."},
	onPublicAPI,
	{"tyketest", "cmd", "examples", "internal/modproxy"},
	forTests,
}

// forTests are the packages that only tests import.
var forTests = []string{
	"store/storetest", "internal/conformance", "internal/durability", "internal/endurance",
	"internal/repotest", "internal/seeded", "internal/testbackend", "internal/testserver",
}

// onPublicAPI are the packages that are written as a user's library would be.
var onPublicAPI = []string{"documents", "objects", "locks", "jobs", "internal/partition", "internal/linger"}

// optional maps a dependency to the only packages that may link it, outside tests.
var optional = map[string][]string{
	"github.com/jackc/pgx": {"store/postgres", "cmd", "examples"},
	"go.etcd.io/bbolt":     {"store/bolt", "cmd", "examples"},
	"C":                    {"store/lmdb", "cmd", "examples"},
	"go.opentelemetry.io":  nil, // its adapter is another module
}

func layerOf(importPath string) (layer int, placed bool) {
	for dir := importPath; under(dir, module); dir = path.Dir(dir) {
		layer := slices.IndexFunc(layers, func(names []string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return path.Join(module, name) == dir })
		})
		if layer >= 0 {
			return layer, dir != module || importPath == module
		}
	}
	return 0, false
}

func within(importPath string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return under(importPath, path.Join(module, tree)) })
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	pkgs := goList(t, []string{"CGO_ENABLED=1"}, "-tags=lmdb", "-deps", "./...")
	if _, ok := pkgs[module]; !ok {
		t.Fatal("the root package is not listed")
	}
	for name, p := range pkgs {
		if !under(name, module) {
			continue
		}
		layer, placed := layerOf(name)
		if !placed {
			t.Errorf("%s is in no layer", name)
			continue
		}
		for _, dep := range p.Deps {
			if depLayer, placed := layerOf(dep); placed && depLayer > layer {
				t.Errorf("%s depends on %s, which is above it", name, dep)
			}
		}
		for _, imported := range p.Imports {
			if within(name, onPublicAPI...) && within(imported, "internal") && !within(imported, onPublicAPI...) {
				t.Errorf("%s imports %s, but must use the public API alone", name, imported)
			}
		}
		for _, dep := range append(p.Deps, name) {
			if pkgs[dep].Standard { // net has cgo, but builds without it
				continue
			}
			for heavy, users := range optional {
				links := slices.ContainsFunc(pkgs[dep].Imports, func(imported string) bool { return under(imported, heavy) })
				if links && !within(name, users...) && !within(name, forTests...) {
					t.Errorf("%s links %s, through %s", name, heavy, dep)
				}
			}
		}
	}
}
