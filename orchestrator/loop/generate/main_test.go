package main

import (
	"os"
	"testing"
)

func TestThePromptsDescribeTodaysAPI(t *testing.T) {
	pages, err := reference("../../..")
	if err != nil || len(pages) != 3 {
		t.Fatalf("%d pages, error %v", len(pages), err)
	}
	for name, want := range pages {
		if got, err := os.ReadFile("../prompts/" + name); err != nil || string(got) != want {
			t.Errorf("prompts/%s is out of date (%v). Run: go generate ./orchestrator/loop", name, err)
		}
	}
}
