package deps

import (
	"reflect"
	"testing"
)

func TestOnlyScriptsThatInstallMakeDependenciesStale(t *testing.T) {
	for script, stale := range map[string]bool{"postinstall": true, "prepare": true, "test": false} {
		before, after := demands("package.json", []byte(`{"scripts":{"`+script+`":"a"}}`)), demands("package.json", []byte(`{}`))
		if reflect.DeepEqual(before, after) == stale {
			t.Errorf("removing %s: want stale to be %v", script, stale)
		}
	}
}
