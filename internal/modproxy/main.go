// Modproxy writes the module zips of a checkout's latest commit into a directory,
// which then serves as a file:// GOPROXY. Run it in the checkout:
//
//	go run ./internal/modproxy DIR
//
// The versions and checksums are those that the go command derives from git.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const root = "github.com/tyke-kv/tyke"

// released lists the directories of the modules that users can get.
var released = []string{"", "tykeotel"}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || strings.HasPrefix(os.Args[1], "-") {
		log.Fatal("usage: go run ./internal/modproxy DIR")
	}
	version, err := publish(".", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(version)
}

// An info is what a proxy tells of a version.
type info struct {
	Version string
	Time    time.Time
}

func publish(checkout, proxy string) (version string, _ error) {
	// Package zip reads a repository only at its top, and not through a worktree.
	clone, err := os.MkdirTemp("", "modproxy")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(clone)
	if _, err := git(checkout, "clone", "--shared", ".", clone); err != nil {
		return "", err
	}
	head, err := git(clone, "log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return "", err
	}
	var (
		hash    string
		seconds int64
	)
	if _, err := fmt.Sscan(head, &hash, &seconds); err != nil {
		return "", err
	}
	at := time.Unix(seconds, 0).UTC()
	commit := info{module.PseudoVersion("", "", at, hash[:12]), at}
	for _, dir := range released {
		if err := publishModule(clone, dir, commit, proxy); err != nil {
			return "", err
		}
	}
	return commit.Version, nil
}

func publishModule(clone, dir string, commit info, proxy string) error {
	m := module.Version{Path: path.Join(root, dir), Version: commit.Version}
	var archive bytes.Buffer
	errZip := zip.CreateFromVCS(&archive, m, clone, "HEAD", dir)
	goMod, errMod := git(clone, "show", "HEAD:"+path.Join(dir, "go.mod"))
	about, errInfo := json.Marshal(commit)
	home := filepath.Join(proxy, m.Path)
	if err := errors.Join(errZip, errMod, errInfo, os.MkdirAll(filepath.Join(home, "@v"), 0o777)); err != nil {
		return err
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(home, name), data, 0o666) }
	return errors.Join(
		write("@v/"+m.Version+".zip", archive.Bytes()),
		write("@v/"+m.Version+".mod", []byte(goMod)),
		write("@v/"+m.Version+".info", about),
		write("@v/list", nil), // it is for tagged versions
		write("@latest", about),
	)
}

func git(dir string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(out), nil
}
