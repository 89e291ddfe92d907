package repotest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	module = "github.com/tyke-kv/tyke"
	root   = "../.."
)

type pkg struct {
	ImportPath, Export string
	Standard           bool
	Imports, Deps      []string
}

// goList runs go list in the module's root, and returns the packages by path.
func goList(t *testing.T, env []string, args ...string) map[string]pkg {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-json"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	pkgs := map[string]pkg{}
	for stream := json.NewDecoder(bytes.NewReader(out)); stream.More(); {
		var p pkg
		if err := stream.Decode(&p); err != nil {
			t.Fatal(err)
		}
		pkgs[p.ImportPath] = p
	}
	return pkgs
}

// under reports whether path is tree, or lies below it.
func under(path, tree string) bool { return strings.HasPrefix(path+"/", tree+"/") }
