package statecodec

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"time"
)

var errMalformed = errors.New("the bytes are not an encoded state of this type")

// Decode returns the value that Encode has made data of.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	d := decoder{rest: data, targets: []reflect.Value{reflect.ValueOf(value).Elem()}}
	for i := 0; i < len(d.targets) && !d.malformed; i++ {
		d.value(d.targets[i])
	}
	if d.malformed || len(d.rest) > 0 {
		return nil, errMalformed
	}
	return value, nil
}

type decoder struct {
	rest      []byte
	targets   []reflect.Value // as in encoder
	malformed bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	d.malformed = d.malformed || size <= 0
	d.rest = d.rest[max(0, size):]
	return n
}

// count returns n as a number of items that follow, or 0 if the rest is too short for them.
func (d *decoder) count(n uint64) int {
	if n > uint64(len(d.rest)) {
		d.malformed = true
		return 0
	}
	return int(n)
}

func (d *decoder) bytes(n uint64) []byte {
	taken := d.rest[:d.count(n)]
	d.rest = d.rest[len(taken):]
	return taken
}

// value sets v, which has to be addressable and zero.
func (d *decoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(d.number() == 1)
	case v.CanInt():
		v.SetInt(int64(d.number()))
	case v.CanUint():
		v.SetUint(d.number())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.number()))
	case kind == reflect.String:
		v.SetString(string(d.bytes(d.number())))
	case kind == reflect.Struct:
		d.fields(v)
	case kind == reflect.Array:
		d.elements(v)
	default:
		if n := d.number(); n > 0 {
			d.notNil(v, n)
		}
	}
}

// notNil sets a pointer from its number n, or a slice or a map whose length is n - 1.
func (d *decoder) notNil(v reflect.Value, n uint64) {
	switch v.Kind() {
	case reflect.Pointer:
		d.pointer(v, n)
	case reflect.Slice:
		length := d.count(n - 1)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		d.elements(v)
	case reflect.Map:
		d.entries(v, d.count(n-1))
	default:
		d.malformed = true
	}
}

func (d *decoder) pointer(v reflect.Value, n uint64) {
	if n == uint64(len(d.targets)) {
		d.targets = append(d.targets, reflect.New(v.Type().Elem()).Elem())
	}
	if n >= uint64(len(d.targets)) || d.targets[n].Type() != v.Type().Elem() {
		d.malformed = true
		return
	}
	v.Set(d.targets[n].Addr())
}

func (d *decoder) elements(v reflect.Value) {
	if isBytes(v) {
		copy(v.Bytes(), d.bytes(uint64(v.Len())))
		return
	}
	for i := range v.Len() {
		d.value(v.Index(i))
	}
}

func (d *decoder) entries(v reflect.Value, length int) {
	v.Set(reflect.MakeMapWithSize(v.Type(), length))
	key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range length {
		key.SetZero()
		element.SetZero()
		d.value(key)
		d.value(element)
		v.SetMapIndex(key, element)
	}
}

func (d *decoder) fields(v reflect.Value) {
	if t, isTime := v.Addr().Interface().(*time.Time); isTime {
		if t.UnmarshalBinary(d.bytes(d.number())) != nil {
			d.malformed = true
		}
		return
	}
	for i := range v.NumField() {
		d.value(field(v, i))
	}
}
