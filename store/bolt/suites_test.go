package bolt_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	goleak.VerifyTestMain(m)
}

func TestSuites(t *testing.T) { durability.Run(t, testbackend.Bolt) }
