package sealedsecret

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/trust/sealing"
)

func TestWhenAKeyIsRenewed(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Unix(1e9, 0)
	key := func(age, lifetime time.Duration) sealing.Keys {
		return sealing.Keys{{Certificate: &x509.Certificate{NotBefore: now.Add(-age), NotAfter: now.Add(lifetime - age)}}}
	}
	for name, c := range map[string]struct {
		keys         sealing.Keys
		period, want time.Duration
	}{
		"no key":                 {},
		"within the period":      {key(10*day, 3650*day), 30 * day, 20 * day},
		"past the period":        {key(31*day, 3650*day), 30 * day, -day},
		"no period":              {key(10*day, 100*day), 0, 60 * day},
		"dated ahead of the hub": {key(-time.Hour, day), 30 * day, time.Hour + minRenewPeriod},
	} {
		if got := untilRenewal(c.keys, c.period, now); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
