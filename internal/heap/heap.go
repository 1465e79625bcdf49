// Package heap keeps Go's collector from running every few megabytes while the heap is small.
package heap

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// ballast is never touched, so it takes no memory. It counts as live, which spaces the collections out.
var ballast atomic.Pointer[[16 << 20]byte]

// CollectLess has the process allocate about 32 MB before each collection, at least. Call it once, early.
func CollectLess() {
	// Allocating the ballast would start a collection, so it waits for the first. Most processes end before that.
	usual := debug.SetGCPercent(800)
	runtime.AddCleanup(new([64]byte), func(percent int) {
		ballast.Store(new([16 << 20]byte))
		debug.SetGCPercent(percent)
	}, usual)
}
