// Package generated keeps what a chart makes of chance and the time, so that the next render gives the same.
//
// Each value is made once, by the template function itself, and recorded with the fields that it ends up
// in. A later call with the same arguments gets it back if it ends up in one of those fields. Neither a
// template's file nor the order of calls counts, so a new password does not take the value of the next.
package generated

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	// maxRecordBytes lets a Record fit in a Secret.
	maxRecordBytes = 900 << 10
	// maxUnusedValues is how many values are kept that no template asks for, in case a commit is reverted.
	maxUnusedValues = 100
)

// A Record holds the values of one holder's charts. It is as secret as they are. Empty is none.
type Record []byte

// record is the content of a Record.
type record struct {
	// Values are in the order of their calls, with the spare ones last.
	Values []value `json:"values"`
	// Outputs are the digests of what each chart gave with them.
	Outputs []string `json:"outputs"`
}

// A value is the result of one call.
type value struct {
	Function string `json:"function"`
	// Call is a digest of the function and its arguments.
	Call   string          `json:"call"`
	Result json.RawMessage `json:"result"`
	// Places are digests of where it ends up. There are none if that is not known.
	Places []string `json:"places,omitempty"`
}

// ErrDamaged is the error for a Record that cannot be read.
var ErrDamaged = errors.New("the record of generated values is damaged")

func (r Record) decode() (content record, _ error) {
	if len(r) > 0 && json.Unmarshal(r, &content) != nil {
		return content, ErrDamaged // The parser's own error may quote a value.
	}
	return content, nil
}

// encode adds as many of the spare values as there is room for.
func (r record) encode(spare []value) (Record, error) {
	spare = spare[:min(len(spare), maxUnusedValues)]
	if len(r.Values)+len(spare) == 0 {
		return nil, nil
	}
	for {
		text, err := json.Marshal(record{slices.Concat(r.Values, spare), r.Outputs})
		switch {
		case err != nil, len(text) <= maxRecordBytes:
			return text, err
		case len(spare) == 0:
			return nil, fmt.Errorf("the generated values are larger than the limit of %d KiB", maxRecordBytes>>10)
		}
		spare = spare[:len(spare)/2]
	}
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// texts returns the result if it is a text, by the empty name, or else the Cert and Key of a certificate.
func (v value) texts() map[string]string {
	var text string
	if json.Unmarshal(v.Result, &text) == nil {
		return map[string]string{"": text}
	}
	var parts map[string]string
	_ = json.Unmarshal(v.Result, &parts) // A number has none.
	return parts
}
