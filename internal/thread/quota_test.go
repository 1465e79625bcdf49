package thread

import (
	"testing"
	"time"
)

func TestAQuotaFillsLikeADisk(t *testing.T) {
	const gb = 1 << 20 // in KB
	for q, want := range map[quota]bool{
		{usedBytes: 1 << 40}:                                    false,
		{hardKB: gb, usedBytes: 900 << 20}:                      false,
		{hardKB: gb, usedBytes: 1000 << 20}:                     true,
		{softKB: gb, usedBytes: 2 << 30, bytesDeadline: 200}:    false,
		{softKB: gb, usedBytes: 2 << 30, bytesDeadline: 50}:     true,
		{hardFiles: 10, usedFiles: 10}:                          true,
		{hardFiles: 10, softFiles: 5, usedFiles: 9, hardKB: gb}: false,
	} {
		if q.isFull(time.Unix(100, 0)) != want {
			t.Errorf("%+v: want %v", q, want)
		}
	}
}
