package event

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualNamesEveryType(t *testing.T) {
	page, err := os.ReadFile("../../docs/events.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range allBodies() {
		if !strings.Contains(string(page), "\n| `"+body.Type()+"` |") {
			t.Errorf("docs/events.md has no row for %s", body.Type())
		}
	}
}
