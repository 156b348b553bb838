package pki

import (
	"crypto/x509"
	"reflect"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACertificateIsReissuedOnlyWhenItNoLongerServes(t *testing.T) {
	now := time.Now()
	root := must(Generate(now))
	ca, other := must(Load(root, now)), must(Load(must(Generate(now)), now))
	issued := must(ca.Ensure(nil, x509.ExtKeyUsageServerAuth, []string{"a"}, now))

	for name, tc := range map[string]struct {
		by    *Authority
		usage x509.ExtKeyUsage
		host  string
		kept  bool
	}{
		"unchanged":       {ca, x509.ExtKeyUsageServerAuth, "a", true},
		"another CA":      {other, x509.ExtKeyUsageServerAuth, "a", false},
		"another Service": {ca, x509.ExtKeyUsageServerAuth, "b", false},
		"another use":     {ca, x509.ExtKeyUsageClientAuth, "a", false},
	} {
		if kept := reflect.DeepEqual(issued, must(tc.by.Ensure(issued, tc.usage, []string{tc.host}, now))); kept != tc.kept {
			t.Errorf("%s: kept is %t", name, kept)
		}
	}
	if _, err := Load(root, now.Add(lifetime+time.Minute)); err == nil {
		t.Error("an expired CA was loaded")
	}
}
