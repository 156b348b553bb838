//go:build integration

package signature_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/signature"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRepository returns a function that pushes a new image to a registry of the test's own.
func newRepository(t *testing.T, referrers bool) func() name.Digest {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(referrers)))
	t.Cleanup(server.Close)
	return func() name.Digest {
		image := must(random.Image(16, 1))
		ref := must(name.NewDigest(server.Listener.Addr().String() + "/package@" + must(image.Digest()).String()))
		must(0, remote.Write(ref, image))
		return ref
	}
}

func signatureTag(image name.Digest) name.Tag {
	return image.Context().Tag(strings.Replace(image.DigestStr(), ":", "-", 1) + ".sig")
}

// expect checks that the error has want, or that there is none if want is empty.
func expect(t *testing.T, what string, image name.Digest, policy signature.Policy, authorities, want string) {
	t.Helper()
	must(0, yaml.UnmarshalStrict([]byte("["+authorities+"]"), &policy.Authorities))
	if err := signature.Verify(image, policy); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestWhatCosignSignsWithAKey(t *testing.T) {
	t.Parallel()
	team, stranger := testenv.NewCosign(t), testenv.NewCosign(t)
	policy := signature.Policy{Key: func(ref v1beta1.SecretKeyReference) ([]byte, error) {
		return []byte(map[string]string{"team": team.PublicKey, "stranger": stranger.PublicKey}[ref.Name]), nil
	}}
	key := func(name, more string) string {
		return fmt.Sprintf("{name: %[1]s, key: {secretRef: {name: %[1]s, key: k}}, %s}", name, more)
	}
	attesting := func(kind string) string { return key("team", "attestations: [{name: a, predicateType: "+kind+"}]") }
	for format, c := range map[string]struct{ bundle, referrers bool }{
		"cosign 2": {}, "a bundle": {true, true}, "a bundle, in a registry without referrers": {true, false},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			push := newRepository(t, c.referrers)
			signed, attested := push(), push()
			team.Sign(t, signed.String(), c.bundle)
			team.Attest(t, attested.String(), "spdxjson", c.bundle)

			expect(t, "the signer", signed, policy, key("team", ""), "")
			expect(t, "the second authority", signed, policy, key("stranger", "")+", "+key("team", ""), "")
			expect(t, "another key", signed, policy, key("stranger", ""), "authority stranger: failed to verify signature")
			expect(t, "no signature", push(), policy, key("team", ""), "no signature")
			expect(t, "an attestation", attested, policy, attesting("spdxjson"), "")
			expect(t, "its URI", attested, policy, attesting("'https://spdx.dev/Document'"), "")
			expect(t, "another type", attested, policy, attesting("vuln"), `it attests "https://spdx.dev/Document"`)
			expect(t, "an attestation for a signature", attested, policy, key("team", ""), "authority team")
			expect(t, "a signature for an attestation", signed, policy, attesting("spdxjson"), "authority team")
			expect(t, "no key", signed, policy, key("absent", ""), "has no public key")
			expect(t, "no way to check", signed, policy, "{name: lax}", "give one of key and keyless")
			expect(t, "no authority", signed, policy, "", "no authority")
			if !c.bundle {
				other := push()
				must(0, remote.Write(signatureTag(other), must(remote.Image(signatureTag(signed)))))
				expect(t, "a copied signature", other, policy, key("team", ""), "for another image")
			}
		})
	}
}

// signKeyless stores a signature of the mock Sigstore's as cosign 2 would.
func signKeyless(sigstore *ca.VirtualSigstore, image name.Digest, subject string, logged bool) {
	payload := fmt.Appendf(nil, `{"critical": {"image": {"docker-manifest-digest": %q}, "type": "cosign container image signature"}}`, image.DigestStr())
	entity := must(sigstore.Sign(subject, "https://issuer.example.com", payload))
	annotations := map[string]string{
		"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(must(entity.SignatureContent()).Signature()),
		"dev.sigstore.cosign/certificate":    string(must(cryptoutils.MarshalCertificateToPEM(must(entity.VerificationContent()).Certificate()))),
	}
	if entry := must(entity.TlogEntries())[0]; logged {
		promised := tlog.RekorPayload{Body: entry.Body(), IntegratedTime: entry.IntegratedTime().Unix(), LogIndex: entry.LogIndex(), LogID: must(sigstore.RekorLogID())}
		annotations["dev.sigstore.cosign/bundle"] = string(must(json.Marshal(map[string]any{"SignedEntryTimestamp": must(sigstore.RekorSignPayload(promised)), "Payload": promised})))
	}
	layer := static.NewLayer(payload, "application/vnd.dev.cosign.simplesigning.v1+json")
	must(0, remote.Write(signatureTag(image), must(mutate.Append(empty.Image, mutate.Addendum{Layer: layer, Annotations: annotations}))))
}

func trustedRootOf(t *testing.T, sigstore *ca.VirtualSigstore) signature.Policy {
	logs := sigstore.RekorLogs()
	for id, log := range logs {
		log.ID = must(hex.DecodeString(id)) // The mock has it as text.
	}
	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01, sigstore.FulcioCertificateAuthorities(), nil, nil, logs))
	path := filepath.Join(t.TempDir(), "trusted_root.json")
	must(0, os.WriteFile(path, must(trusted.MarshalJSON()), 0o600))
	return signature.Policy{TrustedRoot: path}
}

func TestKeylessSignatures(t *testing.T) {
	t.Parallel()
	sigstore, push := must(ca.NewVirtualSigstore()), newRepository(t, true)
	policy, signed, unlogged := trustedRootOf(t, sigstore), push(), push()
	signKeyless(sigstore, signed, "release@example.com", true)
	signKeyless(sigstore, unlogged, "release@example.com", false)

	// The mock's certificates are in no certificate transparency log.
	keyless := func(identity string) string {
		return "{name: ci, keyless: {insecureIgnoreSCT: true, identities: [" + identity + "]}}"
	}
	const release = "{issuer: 'https://issuer.example.com', subject: release@example.com}"
	expect(t, "the signer", signed, policy, keyless(release), "")
	expect(t, "patterns", signed, policy, keyless(`{issuer: other, issuerRegExp: 'example\.com$', subjectRegExp: '^release@'}`), "")
	expect(t, "another subject", signed, policy, keyless(strings.Replace(release, "release@", "intern@", 1)), "certificate identity")
	expect(t, "another issuer", signed, policy, keyless(strings.Replace(release, "//issuer", "//other", 1)), "certificate identity")
	expect(t, "any subject", signed, policy, keyless("{issuer: 'https://issuer.example.com'}"), "identities[0]")
	expect(t, "no identity", signed, policy, keyless(""), "needs an identity")
	expect(t, "not in the log", unlogged, policy, keyless(release), "log inclusion")
	expect(t, "no proof of its certificate", signed, policy, "{name: ci, keyless: {identities: ["+release+"]}}", "signed certificate timestamp")
	expect(t, "another Sigstore", signed, trustedRootOf(t, must(ca.NewVirtualSigstore())), keyless(release), "log inclusion")
}
