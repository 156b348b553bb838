package text

import "testing"

func TestShortenKeepsBothEndsAndWholeCharacters(t *testing.T) {
	for message, want := range map[string]string{"abcd": "abcd", "abcde": "ab … de", "aéxéb": "a … b"} {
		if got := Shorten(message, 4); got != want {
			t.Errorf("%q gives %q, want %q", message, got, want)
		}
	}
}
