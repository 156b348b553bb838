package safetemplate

import (
	"reflect"
	"regexp"
	"strings"
)

// integerFuncs are sprig's functions that read each argument as an integer.
var integerFuncs = strings.Fields("int int64 add add1 sub mul div mod max min biggest")

// zeroFraction is the only sort of fraction that an integer may have, as in "2.0".
var zeroFraction = regexp.MustCompile(`^[^.]*(\.0+)?$`)

// withFractionsAsZero makes a function read text such as "1.5" as 0, as it does in Helm and in
// function-go-templating. Sprig leaves that to spf13/cast, and the version that Sigstore's libraries need reads it as 1.
func withFractionsAsZero(f any) any {
	original := reflect.ValueOf(f)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		if last := len(args) - 1; original.Type().IsVariadic() {
			rest := args[last]
			args = args[:last:last]
			for _, arg := range rest.Seq2() {
				args = append(args, arg)
			}
		}
		for i, arg := range args {
			if text := arg.Elem(); text.Kind() == reflect.String && !zeroFraction.MatchString(text.String()) {
				args[i] = reflect.ValueOf(0)
			}
		}
		return original.Call(args)
	}).Interface()
}
