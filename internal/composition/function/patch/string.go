package patch

import (
	"crypto/sha1" // ToSha1 names things; it protects nothing
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/formats"
)

func (d dialect) stringTransform(c step.Checker, spec *v1.StringTransform) transform {
	switch kind := d.subtype(c, spec.Type, "Format"); kind {
	case "Format":
		if c.Require("fmt", spec.Format != nil) {
			format := formats.Parse(*spec.Format)
			return func(in any) (any, error) { return sprintf(format, in) }
		}
	case "Convert":
		if c.Require("convert", spec.Convert != "") {
			return deferErrors(c, func(c step.Checker) transform {
				if conversions[spec.Convert] == nil {
					c.Unknown("convert", spec.Convert, keysOf(conversions)...)
				}
				return conversions[spec.Convert]
			})
		}
	case "TrimPrefix":
		c.Require("trim", spec.Trim != nil)
		return onText(func(s string) string { return strings.TrimPrefix(s, *spec.Trim) })
	case "TrimSuffix":
		c.Require("trim", spec.Trim != nil)
		return onText(func(s string) string { return strings.TrimSuffix(s, *spec.Trim) })
	case "Regexp":
		if c.Require("regexp", spec.Regexp != nil) {
			return regexpTransform(c.At("regexp"), spec.Regexp)
		}
	case "Join":
		c.Require("join", spec.Join != nil)
		return func(in any) (any, error) { return d.join(in, spec.Join.Separator) }
	case "Replace":
		c.Require("replace.search", spec.Replace != nil && spec.Replace.Search != "")
		return func(in any) (any, error) { return replace(text(in), spec.Replace) }
	default:
		c.Unknown("type", kind, "Format", "Convert", "TrimPrefix", "TrimSuffix", "Regexp", "Join", "Replace")
	}
	return nil
}

var conversions = map[string]transform{
	"ToUpper":  onText(strings.ToUpper),
	"ToLower":  onText(strings.ToLower),
	"ToBase64": onText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
	"FromBase64": func(in any) (any, error) {
		data, err := base64.StdEncoding.DecodeString(text(in))
		return string(data), err
	},
	"ToJson": func(in any) (any, error) {
		data, err := json.Marshal(in)
		return string(data), err
	},
	"ToSha1":    hexDigest(sha1.New),
	"ToSha256":  hexDigest(sha256.New),
	"ToSha512":  hexDigest(sha512.New),
	"ToAdler32": digest(func(data []byte) string { return strconv.FormatUint(uint64(adler32.Checksum(data)), 10) }),
}

func text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return fmt.Sprint(v)
}

func onText(edit func(string) string) transform {
	return func(in any) (any, error) { return edit(text(in)), nil }
}

// digest returns a transform that hashes a string's own bytes, and the JSON of any other value.
func digest(sum func([]byte) string) transform {
	return func(in any) (any, error) {
		if s, ok := in.(string); ok {
			return sum([]byte(s)), nil
		}
		data, err := json.Marshal(in)
		return sum(data), err
	}
}

func hexDigest(algorithm func() hash.Hash) transform {
	return digest(func(data []byte) string {
		h := algorithm()
		h.Write(data)
		return hex.EncodeToString(h.Sum(nil))
	})
}

func regexpTransform(c step.Checker, spec *v1.StringRegexp) transform {
	c.Require("match", spec.Match != "")
	re, group := compileRegexp(c.At("match"), spec.Match), ptr.Deref(spec.Group, 0)
	return deferErrors(c, func(c step.Checker) transform {
		if re != nil && (group < 0 || group > re.NumSubexp()) {
			c.At("group").Failf("is %d, but the expression has %d groups", group, re.NumSubexp())
		}
		return func(in any) (any, error) {
			match := re.FindStringSubmatch(text(in))
			if match == nil {
				return nil, errors.New("it does not match " + spec.Match)
			}
			return match[group], nil
		}
	})
}

func (d dialect) join(in any, separator string) (any, error) {
	list, ok := in.([]any)
	if !ok {
		return nil, wrongType("Join", "a list", in)
	}
	if len(list)*len(separator) > value.MaxBytes {
		return nil, value.ErrTooLarge
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = text(item)
	}
	joined := strings.Join(items, separator)
	// The upstream function ends the list with a separator too, and then removes only its last byte.
	if d == pipeline && len(list) > 0 && separator != "" {
		joined += separator[:len(separator)-1]
	}
	return joined, nil
}

func replace(s string, spec *v1.StringReplace) (any, error) {
	if strings.Count(s, spec.Search)*len(spec.Replace) > value.MaxBytes {
		return nil, value.ErrTooLarge
	}
	return strings.ReplaceAll(s, spec.Search, spec.Replace), nil
}
