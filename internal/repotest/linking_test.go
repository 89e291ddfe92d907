package repotest

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The README's program imports Tyke alone, as any program for Redis does.
func TestARedisProgramStaysLean(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "hello")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./examples/hello")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("it does not build without cgo: %v\n%s", err, out)
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	linked := info.String()
	if !strings.Contains(linked, "github.com/redis/rueidis") {
		t.Errorf("it does not link the Redis client:\n%s", linked)
	}
	for _, heavy := range []string{"github.com/jackc/pgx", "go.etcd.io/bbolt", "golang.org/x/tools", "golang.org/x/text"} {
		if strings.Contains(linked, heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}
