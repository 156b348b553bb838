package sealedfile

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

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

func TestACertificateIsReadHoweverAShellSavedIt(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	plain := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
	for name, saved := range map[string]string{"plain": plain, "byte-order mark": "\ufeff" + plain, "UTF-16": utf16, "Latin-1 note": "cl\xe9\n" + plain} {
		if got, err := ParseCertificate([]byte(saved)); err != nil || !got.Equal(&key.PublicKey) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
