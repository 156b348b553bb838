package text

import "strings"

// Shorten cuts the middle out of a message that is longer than maxBytes. The start of an error says
// where it happened and the end says what happened, so both stay.
func Shorten(message string, maxBytes int) string {
	if len(message) <= maxBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxBytes/2]+" … "+message[len(message)-maxBytes/2:], "")
}
