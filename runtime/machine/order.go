package machine

import (
	"cmp"
	"reflect"
	"slices"
)

// Compare orders two values of one comparable type. Numbers and strings compare
// as in cmp.Compare, structs and arrays part by part; pointers and channels tie.
func Compare(a, b reflect.Value) int {
	switch {
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	order := 0
	switch a.Kind() {
	case reflect.Bool:
		order = compareBools(a.Bool(), b.Bool())
	case reflect.Struct:
		for i := 0; order == 0 && i < a.NumField(); i++ {
			order = Compare(a.Field(i), b.Field(i))
		}
	case reflect.Array:
		for i := 0; order == 0 && i < a.Len(); i++ {
			order = Compare(a.Index(i), b.Index(i))
		}
	case reflect.Interface:
		switch a, b = a.Elem(), b.Elem(); {
		case !a.IsValid() || !b.IsValid():
			order = compareBools(a.IsValid(), b.IsValid())
		case a.Type() != b.Type():
			order = cmp.Compare(a.Type().String(), b.Type().String())
		default:
			order = Compare(a, b)
		}
	}
	return order
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Extreme is the builtin max of floats if sign is 1, and min if it is -1. NaN and
// the two zeros have rules of their own, so a comparison will not do.
func Extreme(sign float64, values []reflect.Value) reflect.Value {
	best := values[0]
	for _, v := range values[1:] {
		best = reflect.ValueOf(sign * max(sign*best.Float(), sign*v.Float())).Convert(v.Type())
	}
	return best
}

// MapCursor ranges over a map in the order of its keys, so that a resumed plan
// repeats itself. As Go allows, it does not visit entries added meanwhile.
type MapCursor struct {
	m       reflect.Value
	entries []mapEntry
}

type mapEntry struct{ key, value reflect.Value }

// NewMapCursor starts ranging over m.
func NewMapCursor(m reflect.Value) *MapCursor {
	entries := make([]mapEntry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		entry := mapEntry{key: it.Key()}
		if !entry.key.Equal(entry.key) { // a NaN cannot be looked up later
			entry.value = it.Value()
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b mapEntry) int { return Compare(a.key, b.key) })
	return &MapCursor{m, entries}
}

// Next returns the next entry that is still in the map.
func (c *MapCursor) Next() (key, value reflect.Value, ok bool) {
	for len(c.entries) > 0 && c.m.Len() > 0 {
		entry := c.entries[0]
		c.entries = c.entries[1:]
		if !entry.value.IsValid() {
			entry.value = c.m.MapIndex(entry.key)
		}
		if entry.value.IsValid() {
			return entry.key, entry.value, true
		}
	}
	return reflect.Zero(c.m.Type().Key()), reflect.Zero(c.m.Type().Elem()), false
}
