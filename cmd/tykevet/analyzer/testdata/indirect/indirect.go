// Package indirect uses Tyke without importing it.
package indirect

import "github.com/tyke-kv/tyke/cmd/tykevet/analyzer/testdata/keys"

func _() {
	keys.Views.Incr(1) // want "never run"
}
