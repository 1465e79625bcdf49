//go:build ignore

package iter

type (
	Seq[V any]     func(yield func(V) bool)
	Seq2[K, V any] func(yield func(K, V) bool)
)

func Pull[V any](seq Seq[V]) (next func() (V, bool), stop func()) { panic("native") }

func Pull2[K, V any](seq Seq2[K, V]) (next func() (K, V, bool), stop func()) { panic("native") }
