// Package generated remembers the random values and times that a chart generates, so that the next render gives the
// same output.
//
// Each value is made once, by the template function itself, and is recorded with its places: the fields of the
// resources that it ends up in. A later call with the same arguments gets the value back if its result goes to one
// of those places. Neither the template's file nor the order of calls matters, so a newly added password does not
// take the value of the one after it.
//
// Start at Render in keeper.go. adopt.go recovers values from resources that were applied without a record.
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

// A Record holds the generated values of one holder's charts, such as a Source's. It is as secret as those values.
// It is empty if there are none.
type Record []byte

// record is the content of a Record.
type record struct {
	// Values are in the order of their calls, followed by those that no template uses any more.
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
	// Places are digests of the fields that the result ends up in. It is empty if they are not known.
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

// encode returns the Record, with as many of the unused values as there is room for.
func (r record) encode(unused []value) (Record, error) {
	unused = unused[:min(len(unused), maxUnusedValues)]
	if len(r.Values)+len(unused) == 0 {
		return nil, nil
	}
	for {
		text, err := json.Marshal(record{slices.Concat(r.Values, unused), r.Outputs})
		switch {
		case err != nil, len(text) <= maxRecordBytes:
			return text, err
		case len(unused) == 0:
			return nil, fmt.Errorf("the generated values are larger than the limit of %d KiB", maxRecordBytes>>10)
		}
		unused = unused[:len(unused)/2]
	}
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// texts returns the strings in the result: a string itself under the key "", or the Cert and Key of a certificate.
func (v value) texts() map[string]string {
	var text string
	if json.Unmarshal(v.Result, &text) == nil {
		return map[string]string{"": text}
	}
	var parts map[string]string
	_ = json.Unmarshal(v.Result, &parts) // A number has none.
	return parts
}
