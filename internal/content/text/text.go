// Package text turns the bytes of a user's file into UTF-8 (Decode), and shortens long messages (Shorten).
package text

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode follows a byte-order mark, which editors and shells on Windows write, and drops it. Without
// one the bytes must be UTF-8. The error quotes none of them.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("save the file as UTF-8: %w", err)
	}
	return decoded, nil
}

// TrimMark drops the byte-order mark of UTF-8, for a file that need not be text and must otherwise stay as it is.
func TrimMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// Shorten cuts the middle out of a message that is longer than maxBytes. The start of an error says
// where it happened and the end says what happened, so both stay.
func Shorten(message string, maxBytes int) string {
	if len(message) <= maxBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxBytes/2]+" … "+message[len(message)-maxBytes/2:], "")
}
