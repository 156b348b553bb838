package generated

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// randomFuncs are the template functions that give another result at each call.
var randomFuncs = []string{
	"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "shuffle", "uuidv4",
	"bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
	"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// clockFuncs are those that read the time. The ones that format a date do so when they are given none.
var clockFuncs = []string{"now", "ago", "durationRound", "date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone"}

// A call is one call of a function in randomFuncs or clockFuncs.
type call struct {
	function, digest string
	args             []any
	// invoke runs the function itself.
	invoke func() value
}

// interceptGenerators returns funcs plus the functions in randomFuncs and clockFuncs, whose results now come from
// answer. They fail by panicking, which text/template turns into an error with the function's name and position.
func interceptGenerators(funcs template.FuncMap, answer func(call) value) template.FuncMap {
	originals, all := sprig.TxtFuncMap(), template.FuncMap{}
	maps.Copy(originals, funcs)
	maps.Copy(all, funcs)
	for _, name := range slices.Concat(randomFuncs, clockFuncs) {
		original := reflect.ValueOf(originals[name])
		signature := original.Type()
		all[name] = reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
			c := call{function: name}
			for _, arg := range in {
				c.args = append(c.args, arg.Interface())
			}
			c.digest = digest(append([]byte(name), mustEncode(c.args)...))
			c.invoke = func() value {
				out := original.Call(in)
				if err, failed := out[len(out)-1].Interface().(error); failed {
					panic(err)
				}
				return value{Function: name, Call: c.digest, Result: mustEncode(out[0].Interface())}
			}
			// A new result is decoded too, so that the template sees no difference at the next render.
			result := reflect.New(signature.Out(0))
			if json.Unmarshal(answer(c).Result, result.Interface()) != nil {
				panic(ErrDamaged)
			}
			if signature.NumOut() == 2 {
				return []reflect.Value{result.Elem(), reflect.Zero(signature.Out(1))}
			}
			return []reflect.Value{result.Elem()}
		}).Interface()
	}
	return all
}

func mustEncode(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}
