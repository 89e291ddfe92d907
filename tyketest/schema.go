package tyketest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/description/parse"
)

const acceptVariable = "TYKE_ACCEPT_SCHEMA"

// CheckSchema compares schemas with the description in the file at path, which
// belongs in version control. The test fails if they would strand or misread what
// was stored under that description. Additions pass, as do a changed TTL, a wider
// integer and a renamed Go type. It also fails if one key could fit declarations
// of two of the schemas, so give it all that share a database.
//
// With TYKE_ACCEPT_SCHEMA=1 in the environment it writes the file instead. Do so
// at first, after an addition, and once the data has been migrated for a change.
func CheckSchema(t testing.TB, path string, schemas ...*tyke.Schema) {
	t.Helper()
	current, err := describe(schemas)
	if err == nil {
		err = current.CheckOverlap()
	}
	if err != nil {
		t.Fatalf("tyketest: %v", err)
	}
	var committed *description.Description
	text, err := os.ReadFile(path)
	if err == nil {
		committed, err = parse.Description(text)
	}
	var breaks string
	if err == nil {
		breaks = strings.Join(description.Breaks(committed, current), "\n\t")
	}
	accept := "run this test with " + acceptVariable + "=1 and commit the file"
	switch {
	case reflect.DeepEqual(committed, current):
	case os.Getenv(acceptVariable) == "1":
		if err := write(path, current); err != nil {
			t.Fatalf("tyketest: %v", err)
		}
		t.Logf("tyketest: wrote %s\n\t%s", path, breaks)
	case errors.Is(err, fs.ErrNotExist):
		t.Errorf("tyketest: %s does not exist. To create it, %s.", path, accept)
	case err != nil:
		t.Errorf("tyketest: %s: %v\nRepair it or, to replace it, %s.", path, err, accept)
	case breaks != "":
		t.Errorf("tyketest: these changes from %s would strand or misread stored data:\n\t%s\nIf that data is migrated or can go, %s.", path, breaks, accept)
	default:
		t.Logf("tyketest: %s lacks some harmless changes. To guard them too, %s.", path, accept)
	}
}

func describe(schemas []*tyke.Schema) (*description.Description, error) {
	var all []description.Declaration
	for _, schema := range schemas {
		if schema == nil {
			return nil, errors.New("a schema is nil")
		}
		text, err := schema.MarshalJSON()
		if err != nil {
			return nil, err
		}
		d, err := parse.Description(text)
		if err != nil {
			return nil, err
		}
		all = append(all, d.Declarations...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the %d schemas to check declare no key", len(schemas))
	}
	return description.New(all)
}

func write(path string, d *description.Description) error {
	text, err := d.Marshal()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	return err
}
