package shop

import "testing"

func TestRateIsPositive(t *testing.T) {
	if Rate <= 0 {
		t.Error("no rate")
	}
}
