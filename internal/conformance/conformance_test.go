package conformance_test

import (
	"testing"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestConformance(t *testing.T) {
	onBuiltInBackends(t, conformance.Run)
}

func TestDifferential(t *testing.T) {
	conformance.Differential(t, testbackend.Memory)
}

func TestLinearizable(t *testing.T) {
	onBuiltInBackends(t, conformance.Linearizable)
}

func onBuiltInBackends(t *testing.T, suite func(*testing.T, testbackend.Backend)) {
	for _, backend := range []testbackend.Backend{testbackend.Memory, testbackend.Redis} {
		t.Run(backend.Name, func(t *testing.T) { suite(t, backend) })
	}
}
