package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// TestZips judges the latest commit, not the working tree.
func TestZips(t *testing.T) {
	if _, err := os.Stat("../../.git"); err != nil {
		t.Skip("this is not a git checkout")
	}
	proxy := t.TempDir()
	version, err := publish("../..", proxy)
	if err != nil {
		t.Fatal(err)
	}
	unzip := func(t *testing.T, path string) (dir string, _ *modfile.File) {
		dir, stem := t.TempDir(), filepath.Join(proxy, path, "@v", version)
		if err := zip.Unzip(dir, module.Version{Path: path, Version: version}, stem+".zip"); err != nil { // it checks the zip
			t.Fatal(err)
		}
		text, err := os.ReadFile(stem + ".mod")
		if err != nil {
			t.Fatal(err)
		}
		goMod, err := modfile.Parse("go.mod", text, nil)
		if err != nil || goMod.Module.Mod.Path != path {
			t.Fatalf("the go.mod of %s: %v\n%s", path, err, text)
		}
		return dir, goMod
	}

	t.Run("Tyke's stands alone", func(t *testing.T) {
		dir, goMod := unzip(t, root)
		if len(goMod.Replace)+len(goMod.Exclude) > 0 {
			t.Error("go install refuses a module with a replace or an exclude")
		}
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./...")
		list.Dir, list.Stderr = dir, os.Stderr
		if err := list.Run(); err != nil {
			t.Errorf("the zip lacks a package, a checksum or an embedded file: %v", err)
		}
	})

	// Users' builds ignore the adapter's replace, and look for the version that it names.
	t.Run("the adapter's requires a Tyke that can exist", func(t *testing.T) {
		_, goMod := unzip(t, root+"/tykeotel")
		for _, r := range goMod.Require {
			if v := r.Mod.Version; r.Mod.Path == root && (v == "v0.0.0" || module.IsZeroPseudoVersion(v)) {
				t.Errorf("%s is a placeholder; name a commit or a release", v)
			}
		}
	})
}
