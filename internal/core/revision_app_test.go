package core

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/depbroker/depbroker/catalog"
)

// It fills an App one value at a time, and each step must give other content.
func TestEveryFieldOfAnAppCounts(t *testing.T) {
	var app catalog.App
	seen := map[string]string{string(content{}.app(&app)): "nothing"}
	var fill func(path string, v reflect.Value)
	set := func(path string, v reflect.Value, to reflect.Value) {
		v.Set(to.Convert(v.Type()))
		text := string(content{}.app(&app))
		if earlier, repeated := seen[text]; repeated {
			t.Errorf("with %s, the content is as it was with %s", path, earlier)
		}
		seen[text] = path
	}
	fill = func(path string, v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			set(path, v, reflect.ValueOf("x"))
		case reflect.Int:
			set(path, v, reflect.ValueOf(1))
		case reflect.Bool:
			set(path, v, reflect.ValueOf(true))
		case reflect.Map:
			for _, labels := range []map[string]string{{"a": ""}, {"b": ""}, {"b": "x"}} {
				set(fmt.Sprint(path, labels), v, reflect.ValueOf(labels))
			}
		case reflect.Pointer:
			set(path, v, reflect.New(v.Type().Elem()))
			fill("*"+path, v.Elem())
		case reflect.Slice:
			set(path, v, reflect.MakeSlice(v.Type(), 1, 1))
			fill(path+"[0]", v.Index(0))
		default:
			for field, value := range v.Fields() {
				if field.Name != "Origin" {
					fill(path+"."+field.Name, value)
				}
			}
		}
	}
	fill("App", reflect.ValueOf(&app).Elem())
}
