// Package statecodec turns the state of an aggregate into bytes and back, with its unexported fields. So the domain
// needs no code for it, and a new field cannot be forgotten.
//
// The bytes have no names and no version. Only the build that has encoded them may decode them.
package statecodec

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

// Encode returns the bytes of *value. Pointers that are equal are equal again after Decode. It fails for an interface,
// a function or a channel, and for a struct of another module but time.Time, whose inner workings are unknown.
//
// A pointer to a field, an element or a package's variable comes back as a pointer to a copy, and slices no longer share
// their elements. So a state must not compare such pointers, or change anything through them.
func Encode[T any](value *T) ([]byte, error) {
	e := encoder{numbers: map[any]uint64{}, targets: []reflect.Value{reflect.ValueOf(value).Elem()}}
	// What a pointer points to is written later, so that a long linked list needs no deep recursion.
	for i := 0; i < len(e.targets) && e.err == nil; i++ {
		e.value(e.targets[i])
	}
	return e.out, e.err
}

type encoder struct {
	out []byte
	// targets has the whole value, and then what each pointer points to. numbers has each pointer's place in it.
	targets []reflect.Value
	numbers map[any]uint64
	err     error
}

func (e *encoder) number(n uint64) { e.out = binary.AppendUvarint(e.out, n) }

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	e.out = append(e.out, s...)
}

// value writes v, which has to be addressable.
func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && v.Bool():
		e.number(1)
	case kind == reflect.Bool:
		e.number(0)
	case v.CanInt():
		e.number(uint64(v.Int()))
	case v.CanUint():
		e.number(v.Uint())
	case v.CanFloat():
		e.number(math.Float64bits(v.Float()))
	case kind == reflect.String:
		e.text(v.String())
	case kind == reflect.Struct:
		e.fields(v)
	case kind == reflect.Array:
		e.elements(v)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		e.err = fmt.Errorf("cannot encode a %s", v.Type())
	case v.IsNil():
		e.number(0)
	case kind == reflect.Pointer:
		e.pointer(v)
	case kind == reflect.Slice:
		e.number(uint64(v.Len()) + 1)
		e.elements(v)
	default:
		e.entries(v)
	}
}

func (e *encoder) pointer(v reflect.Value) {
	n, known := e.numbers[v.Interface()]
	if !known {
		n = uint64(len(e.targets))
		e.numbers[v.Interface()] = n
		e.targets = append(e.targets, v.Elem())
	}
	e.number(n)
}

func (e *encoder) elements(v reflect.Value) {
	if isBytes(v) {
		e.out = append(e.out, v.Bytes()...)
		return
	}
	for i := range v.Len() {
		e.value(v.Index(i))
	}
}

func (e *encoder) entries(v reflect.Value) {
	e.number(uint64(v.Len()) + 1)
	key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		element.SetIterValue(entry)
		e.value(key)
		e.value(element)
	}
}

func (e *encoder) fields(v reflect.Value) {
	if t, isTime := v.Addr().Interface().(*time.Time); isTime {
		encoded, err := t.MarshalBinary()
		if err != nil {
			e.err = err
		}
		e.text(string(encoded))
		return
	}
	if path := v.Type().PkgPath(); path != "" && !strings.HasPrefix(path, module) {
		e.err = fmt.Errorf("cannot encode a %s", v.Type())
		return
	}
	for i := range v.NumField() {
		e.value(field(v, i))
	}
}

const module = "github.com/turnlog/turnlog/"

// field returns a field that can be read and set, even if it is not exported.
func field(of reflect.Value, i int) reflect.Value {
	f := of.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func isBytes(v reflect.Value) bool { return v.Type().Elem().Kind() == reflect.Uint8 }
