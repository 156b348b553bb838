package agentv1

import (
	"fmt"
	"strings"
	"testing"
)

func TestATokenSurvivesItsTextAndHidesItsSecret(t *testing.T) {
	want := NewToken(Pin{1, 2, 3}, "eu-1.prod")
	if got, err := ParseToken(want.Text()); err != nil || got != want {
		t.Fatalf("got %v, %v", got, err)
	}
	if NewToken(want.CA, want.Spoke).Hash() == want.Hash() {
		t.Error("two tokens are the same")
	}
	secret := strings.Split(want.Text(), ".")[2]
	for _, text := range []string{want.Text()[1:], want.Text() + "\n" + want.Text(), want.Text() + "/x", secret, ""} {
		if _, err := ParseToken(text); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("parsing %q: %v", text, err)
		}
	}
	if printed := fmt.Sprintf("%v %+v", want, &want); printed != "join token for spoke eu-1.prod join token for spoke eu-1.prod" {
		t.Errorf("printed as %q", printed)
	}
}
