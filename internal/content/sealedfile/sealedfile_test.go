package sealedfile

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/content/manifest"
)

func TestOnlyValuesThatAreReadAsWrittenAreSealed(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	const head = "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n  metadata: {name: db, namespace: dev}\n  stringData:\n    password: "
	for written, sound := range map[string]bool{`""`: true, "'Hunter2 # b'": true, "": false, "0123": false, "Hunter2 # b": false, "[Hunter2]": false} {
		docs, err := manifest.ParseStrict("f", []byte(head+written))
		if err != nil {
			t.Fatal(err)
		}
		_, err = SealDocuments(docs, &key.PublicKey, nil)
		if sound && err != nil || !sound && (!errors.Is(err, manifest.ErrNeedsQuotes) || !strings.HasPrefix(err.Error(), "f:8: the value of password")) {
			t.Errorf("%q: got %v", written, err)
		}
	}
}
