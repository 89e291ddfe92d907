package tyketest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/locks"
	"github.com/tyke-kv/tyke/objects"
	"github.com/tyke-kv/tyke/tyketest"
)

func checkSchema(path string, schemas ...*tyke.Schema) *outcome {
	return try(func(t testing.TB) { tyketest.CheckSchema(t, path, schemas...) })
}

func accept(t *testing.T, path string, schemas ...*tyke.Schema) *outcome {
	t.Setenv("TYKE_ACCEPT_SCHEMA", "1")
	defer t.Setenv("TYKE_ACCEPT_SCHEMA", "")
	return checkSchema(path, schemas...)
}

func TestTheLifeOfADescription(t *testing.T) {
	path := filepath.Join(t.TempDir(), "testdata", "schema.json")
	checkSchema(path, app).expect(t, true, "does not exist", "TYKE_ACCEPT_SCHEMA=1")
	accept(t, path, app).expect(t, false, "wrote")
	if o := checkSchema(path, app, app); o.said.Len() > 0 {
		t.Errorf("without a change, it said %s", &o.said)
	}

	checkSchema(path, other, app).expect(t, false, "harmless")
	checkSchema(path, other).expect(t, true, "app:credits:<user>", "app:session:<token>", "TYKE_ACCEPT_SCHEMA=1")
	checkSchema(path, other).expect(t, true) // a failure leaves the file alone
	accept(t, path, other).expect(t, false, "app:credits:<user>")
	checkSchema(path, other).expect(t, false)

	check(t, os.WriteFile(path, []byte("{\n<<<<<<< HEAD\n"), 0o600))
	checkSchema(path, app).expect(t, true, path, "line 2")
	accept(t, path, app).expect(t, false)
	checkSchema(path, app).expect(t, false)

	accept(t, path).expect(t, true, "no key")
	accept(t, path, nil).expect(t, true, "nil")
	accept(t, filepath.Join(path, "below"), app).expect(t, true)
}

func TestSchemasMustNotOverlap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	bare, elsewhere := tyke.NewSchema(""), tyke.NewSchema("", tyke.Instance("cache"))
	for _, s := range []*tyke.Schema{bare, elsewhere} {
		tyke.Key[tyke.Set[int]](s, "app:credits:all")
	}
	accept(t, path, app, elsewhere).expect(t, false)
	accept(t, path, app, bare).expect(t, true, "app:credits:all", "overlaps", "app:credits:<user>")
}

type question struct {
	objects.Identity[int64]
	Title tyke.Value[string]
}

func libraries[Document any](id func(*Document) *int64, collections, tables int) *tyke.Schema {
	s := tyke.NewSchema("app")
	documents.Define(s, "users", id, documents.Partitions[Document](collections))
	objects.Define[int64, question](s, "question", objects.Partitions(tables))
	tyke.Key1[int, locks.Mutex](s, "lock:<id>")
	tyke.Key[jobs.Queue[Mailer]](s, "mail")
	return s
}

func TestTheLibrariesAreDescribed(t *testing.T) {
	type user struct {
		ID   int64
		Name string
	}
	type renamed struct {
		ID       int64
		FullName string
	}
	id := func(u *user) *int64 { return &u.ID }
	path := filepath.Join(t.TempDir(), "schema.json")
	accept(t, path, libraries(id, 4, 4)).expect(t, false)
	checkSchema(path, libraries(id, 4, 4)).expect(t, false)
	checkSchema(path, libraries(id, 8, 4)).expect(t, true, "users", "partition count 8")
	checkSchema(path, libraries(id, 4, 8)).expect(t, true, "question", "had 4 partitions")
	checkSchema(path, libraries(func(u *renamed) *int64 { return &u.ID }, 4, 4)).expect(t, true, "users", "value.Name")
	checkSchema(path, app).expect(t, true, "lock:<id>", "{mail}")
}
