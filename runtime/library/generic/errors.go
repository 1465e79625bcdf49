//go:build ignore

package errors

func AsType[E error](err error) (E, bool) {
	var target E
	found := As(err, &target)
	return target, found
}
