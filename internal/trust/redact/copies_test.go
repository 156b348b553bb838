package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"testing"
)

func TestCopiesAreFoundInCommonEncodings(t *testing.T) {
	for _, secret := range []string{`Planted&"wörd" 7`, "p@$$!~", "hunter"} {
		var copies Copies
		copies.Add(secret, "5432")
		marshalled, _ := json.Marshal(secret)
		forms := []string{secret, url.QueryEscape(secret), url.UserPassword("me", secret).String(), html.EscapeString(secret), string(marshalled), hex.EncodeToString([]byte(secret))}
		for _, user := range []string{"", "a:", "ab:", "abc:"} {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(user+secret+"@db")))
		}
		for _, form := range forms {
			if !copies.In("x: " + form + ",") {
				t.Errorf("%s is not found as %s", secret, form)
			}
		}
		if copies.In("port 5432 of a plant, for a hunt") {
			t.Errorf("%s is found in other text", secret)
		}
	}
}

func TestScramblingChangesEachPartAndKeepsTheType(t *testing.T) {
	for value, want := range map[any]any{"azZ-09é": "hgG-11x", "!?\n #": "xx\n x", "": "", int64(-4709): int64(-5811), int64(8 << 59): int64(5722797129538498115), true: true} {
		if got := Scramble(value); got != want {
			t.Errorf("%v gives %v, want %v", value, got, want)
		}
	}
	object := map[string]any{"items": []any{map[string]any{"kind": "Secret", "data": map[string]any{"a": "YWI="}, "stringData": map[string]any{"b": nil}}}}
	ScrambleSecrets(object)
	if got := ValuesOfSecrets(object); len(got) != 1 || got[0] != "hi" {
		t.Errorf("the Secret has %q", got)
	}
}

func TestATracerScramblesEveryByteButWhiteSpace(t *testing.T) {
	const secret = "aZ9 &é\xff\n/"
	got := new(Tracer).ScrambleData(map[string][]byte{"k": []byte(secret)})["k"]
	if len(got) != len(secret) {
		t.Fatalf("%q became %q, of another length", secret, got)
	}
	for i, c := range got {
		if isSpace := secret[i] == ' ' || secret[i] == '\n'; (c == secret[i]) != isSpace {
			t.Errorf("byte %d of %q became %q", i, secret, c)
		}
	}
}
