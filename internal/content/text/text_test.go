package text

import (
	"testing"
)

func TestEachWayOfSavingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8": "é\n", "UTF-8 with a mark": "\xef\xbb\xbfé\n", "UTF-16LE": "\xff\xfe\xe9\x00\n\x00", "UTF-16BE": "\xfe\xff\x00\xe9\x00\n",
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != "é\n" {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
	if got, err := Decode([]byte("\xe9\n")); err == nil {
		t.Errorf("Latin-1 gives %q, want an error", got)
	}
}

func TestTrimMarkLeavesAllOtherBytes(t *testing.T) {
	for given, want := range map[string]string{"\ufeffa": "a", "\ufeffcl\xe9": "cl\xe9", "\xff\xfea\x00": "\xff\xfea\x00"} {
		if got := TrimMark([]byte(given)); string(got) != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}

func TestShortenKeepsBothEndsAndWholeCharacters(t *testing.T) {
	for message, want := range map[string]string{"abcd": "abcd", "abcde": "ab … de", "aéxéb": "a … b"} {
		if got := Shorten(message, 4); got != want {
			t.Errorf("%q gives %q, want %q", message, got, want)
		}
	}
}
