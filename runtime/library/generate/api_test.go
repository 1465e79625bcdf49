package main

import (
	"os"
	"testing"
)

func TestAPIFileIsUpToDate(t *testing.T) {
	want, err := declarations("../../..")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../api.go.txt"); err != nil || string(got) != string(want) {
		t.Errorf("api.go.txt is out of date (%v). Run: go generate ./runtime/library", err)
	}
}
