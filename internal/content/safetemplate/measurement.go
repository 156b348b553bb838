package safetemplate

import (
	"fmt"
	"reflect"
)

// itemBytes is what an item of a list or map costs besides its text.
const itemBytes = 16

// A measurement is the size of some values, counted as if nothing in them were shared, since that is what printing
// them costs. It stops counting past maxValueBytes. A value that is too deep or holds itself counts as past that
// limit.
type measurement struct {
	size int
	// text is in bytes, and items are those of lists and maps.
	text, items int
	// escapes are bytes that some quoting would replace. They are counted only with countEscapes.
	escapes      int
	countEscapes bool
}

func sizeOf(v any) int {
	var e measurement
	e.add(v, 0)
	return e.size
}

func (e *measurement) overLimit() bool { return e.size > maxValueBytes }

func (e *measurement) add(v any, depth int) {
	if depth > maxValueDepth {
		e.size += maxValueBytes + 1
		return
	}
	e.item(depth)
	switch v := v.(type) {
	case nil, bool, int, int64, float64:
	case string:
		e.addText(v)
	case []byte:
		e.size, e.text, e.escapes = e.size+len(v), e.text+len(v), e.escapes+len(v)/4
	case []int:
		for range v {
			e.item(depth + 1)
		}
	case []string:
		for _, text := range v {
			e.item(depth + 1)
			e.addText(text)
		}
	case []any:
		for i := 0; i < len(v) && !e.overLimit(); i++ {
			e.add(v[i], depth+1)
		}
	case map[string]any:
		for key, field := range v {
			e.addText(key)
			if e.add(field, depth+1); e.overLimit() {
				break
			}
		}
	default:
		e.addOther(reflect.ValueOf(v), depth+1)
	}
}

func (e *measurement) item(depth int) {
	if e.size += itemBytes + depth; depth > 0 {
		e.items++
	}
}

func (e *measurement) addText(text string) {
	if e.size, e.text = e.size+len(text), e.text+len(text); !e.countEscapes || e.overLimit() {
		return
	}
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ', c > '~', c == '"', c == '\'', c == '\\', c == '<', c == '>', c == '&', c == '=', c == '%':
			e.escapes++
		}
	}
}

func (e *measurement) addOther(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.Slice:
		for i := 0; i < v.Len() && !e.overLimit(); i++ {
			e.add(v.Index(i).Interface(), depth)
		}
	case reflect.Map:
		for it := v.MapRange(); !e.overLimit() && it.Next(); {
			e.add(it.Key().Interface(), depth)
			e.add(it.Value().Interface(), depth)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanInterface() {
				e.add(field.Interface(), depth)
			}
		}
	case reflect.String:
		e.addText(v.String())
	case reflect.Pointer:
		if s, ok := reflect.TypeAssert[fmt.Stringer](v); ok && !v.IsNil() {
			e.addText(s.String())
		}
	default:
	}
}
