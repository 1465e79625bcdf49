// Package schema describes, as a JSON Schema, the JSON that encoding/json
// decodes into a Go type. Unlike jsonschema.ForType, it handles recursive types,
// integer map keys and types that decode themselves.
package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// For returns the schema of t.
func For(t reflect.Type) (json.RawMessage, error) {
	b := &builder{refs: map[reflect.Type]string{}, defs: map[string]*jsonschema.Schema{}}
	root, err := b.schema(t)
	if err != nil {
		return nil, err
	}
	if len(b.defs) > 0 {
		root.Defs = b.defs
	}
	return json.Marshal(root)
}

type builder struct {
	open []reflect.Type          // the types being described, outermost first
	refs map[reflect.Type]string // the names of those that contain themselves
	defs map[string]*jsonschema.Schema
}

func (b *builder) schema(t reflect.Type) (*jsonschema.Schema, error) {
	if t.Name() != "" && slices.Contains(b.open, t) {
		if b.refs[t] == "" {
			b.refs[t] = fmt.Sprint("type", len(b.refs)+1)
		}
		return &jsonschema.Schema{Ref: "#/$defs/" + b.refs[t]}, nil
	}
	b.open = append(b.open, t)
	s, err := b.describe(t)
	b.open = b.open[:len(b.open)-1]
	if name := b.refs[t]; name != "" && err == nil {
		b.defs[name] = s.CloneSchemas()
	}
	return s, err
}

func (b *builder) describe(t reflect.Type) (*jsonschema.Schema, error) {
	switch pointer, zero := reflect.PointerTo(t), reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}, nil
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return &jsonschema.Schema{}, nil
	case t == reflect.TypeFor[json.Number](), zero.CanFloat():
		return &jsonschema.Schema{Type: "number"}, nil
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), t.Kind() == reflect.String:
		return &jsonschema.Schema{Type: "string"}, nil
	case zero.CanInt():
		return &jsonschema.Schema{Type: "integer"}, nil
	case zero.CanUint():
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0)}, nil
	}

	switch t.Kind() {
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}, nil
	case reflect.Pointer:
		elem, err := b.schema(t.Elem())
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{elem, {Type: "null"}}}, err
	case reflect.Slice:
		items, err := b.schema(t.Elem())
		return &jsonschema.Schema{Type: "array", Items: items}, err
	case reflect.Array:
		items, err := b.schema(t.Elem())
		return &jsonschema.Schema{Type: "array", Items: items, MinItems: new(t.Len()), MaxItems: new(t.Len())}, err
	case reflect.Map:
		values, err := b.schema(t.Elem())
		return &jsonschema.Schema{Type: "object", AdditionalProperties: values}, err
	case reflect.Struct:
		object := &jsonschema.Schema{
			Type:                 "object",
			Properties:           map[string]*jsonschema.Schema{},
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
		if err := b.addFields(object, t); err != nil {
			return nil, err
		}
		if len(object.Properties) == 0 && t.NumField() > 0 {
			return nil, fmt.Errorf("%s has no exported fields, so JSON cannot fill it; start their names with capitals", t)
		}
		return object, nil
	}
	return nil, fmt.Errorf("JSON cannot hold a %s", t)
}

// addFields adds the fields of t, then those of its embedded structs that they do not hide.
func (b *builder) addFields(object *jsonschema.Schema, t reflect.Type) error {
	var embedded []reflect.Type
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		name, options := cmp.Or(tag[0], field.Name), tag[1:]
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if field.Anonymous && tag[0] == "" && inner.Kind() == reflect.Struct {
			embedded = append(embedded, inner)
			continue
		}
		if !field.IsExported() || field.Tag.Get("json") == "-" || object.Properties[name] != nil {
			continue
		}
		s, err := b.schema(field.Type)
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
		if slices.Contains(options, "string") {
			s = &jsonschema.Schema{Type: "string"}
		}
		s.Description = field.Tag.Get("jsonschema")
		object.Properties[name], object.PropertyOrder = s, append(object.PropertyOrder, name)
		if !slices.Contains(options, "omitempty") && !slices.Contains(options, "omitzero") {
			object.Required = append(object.Required, name)
		}
	}
	for _, inner := range embedded {
		if slices.Contains(b.open, inner) {
			continue
		}
		b.open = append(b.open, inner)
		err := b.addFields(object, inner)
		b.open = b.open[:len(b.open)-1]
		if err != nil {
			return err
		}
	}
	return nil
}
