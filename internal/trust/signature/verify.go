// Package signature checks the signatures and attestations that cosign has stored beside an image.
//
// Start at Verify. find.go reads them from the registry, in either of cosign's formats.
package signature

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/axle-hub/axle/apis/pkg/v1beta1"
)

// A Policy says whose word is enough for an image.
type Policy struct {
	// Authorities are alternatives: one that vouches for the image is enough.
	Authorities []v1beta1.CosignAuthority
	// Key returns the public key in a Secret, as PEM.
	Key func(v1beta1.SecretKeyReference) ([]byte, error)
	// TrustedRoot is the path of a Sigstore's trusted_root.json, for keyless signatures. If it is empty,
	// that of the public Sigstore is fetched when it is needed.
	TrustedRoot string
}

// Verify returns nil if an authority has signed the image, and otherwise says what each one found.
func Verify(image name.Digest, policy Policy, options ...remote.Option) error {
	var faults []string
	for _, authority := range policy.Authorities {
		c, err := newChecker(authority, policy)
		if err == nil {
			err = c.checkAny(image, find(image, len(authority.Attestations) > 0, options))
		}
		if err == nil {
			return nil
		}
		if _, reading := errors.AsType[registryError](err); reading {
			return err
		}
		faults = append(faults, fmt.Sprintf("authority %s: %v", authority.Name, err))
	}
	return errors.New(cmp.Or(strings.Join(faults, "; "), "no authority is given"))
}

// A checker holds signatures against one authority.
type checker struct {
	verifier *verify.Verifier
	signers  []verify.PolicyOption
	// predicates are the types of statement that count.
	predicates []string
}

func newChecker(authority v1beta1.CosignAuthority, policy Policy) (c checker, err error) {
	for _, attestation := range authority.Attestations {
		c.predicates = append(c.predicates, cmp.Or(predicateTypes[attestation.PredicateType], attestation.PredicateType))
	}
	if len(c.predicates) == 0 {
		c.predicates = []string{signaturePredicate}
	}
	switch {
	case (authority.Key == nil) == (authority.Keyless == nil):
		return c, errors.New("give one of key and keyless")
	case authority.Key != nil:
		c.signers = []verify.PolicyOption{verify.WithKey()}
		c.verifier, err = keyVerifier(*authority.Key, policy)
	default:
		if c.signers, err = identities(authority.Keyless.Identities); err == nil {
			c.verifier, err = keylessVerifier(*authority.Keyless, policy)
		}
	}
	return c, err
}

var hashes = map[string]crypto.Hash{"sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}

// keyVerifier asks for no entry in a transparency log: the key is the proof, and a private image has none.
func keyVerifier(ref v1beta1.KeyReference, policy Policy) (*verify.Verifier, error) {
	text, err := policy.Key(ref.SecretRef)
	if err != nil {
		return nil, err
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(text)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s has no public key as PEM under %q", ref.SecretRef.Name, ref.SecretRef.Key)
	}
	hash, known := hashes[strings.ToLower(cmp.Or(ref.HashAlgorithm, "sha256"))]
	if !known {
		return nil, fmt.Errorf("hashAlgorithm %q is not sha224, sha256, sha384 or sha512", ref.HashAlgorithm)
	}
	verifier, err := sigstore.LoadVerifier(key, hash)
	if err != nil {
		return nil, err
	}
	return verify.NewVerifier(root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
		return root.NewExpiringKey(verifier, time.Time{}, time.Time{}), nil
	}), verify.WithNoObserverTimestamps())
}

func keylessVerifier(keyless v1beta1.Keyless, policy Policy) (*verify.Verifier, error) {
	trusted, err := loadTrustedRoot(policy.TrustedRoot)
	if err != nil {
		return nil, err
	}
	required := []verify.VerifierOption{verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1)}
	if !keyless.InsecureIgnoreSCT {
		required = append(required, verify.WithSignedCertificateTimestamps(1))
	}
	return verify.NewVerifier(trusted, required...)
}

const fetchTimeout = 30 * time.Second

// loadTrustedRoot reads the file that Policy.TrustedRoot names, or fetches the public Sigstore's.
func loadTrustedRoot(path string) (trusted *root.TrustedRoot, err error) {
	if path != "" {
		trusted, err = root.NewTrustedRootFromPath(path)
	} else {
		downloads := fetcher.NewDefaultFetcher()
		downloads.SetHTTPClient(&http.Client{Timeout: fetchTimeout})
		trusted, err = root.FetchTrustedRootWithOptions(tuf.DefaultOptions().WithDisableLocalCache().WithFetcher(downloads))
	}
	if err != nil {
		return nil, fmt.Errorf("load Sigstore's trusted root: %w", err)
	}
	return trusted, nil
}

// identities refuses one without an issuer or a subject, which anyone could meet.
func identities(all []v1beta1.Identity) (signers []verify.PolicyOption, _ error) {
	for i, id := range all {
		if id.IssuerRegExp != "" {
			id.Issuer = ""
		}
		if id.SubjectRegExp != "" {
			id.Subject = ""
		}
		identity, err := verify.NewShortCertificateIdentity(id.Issuer, id.IssuerRegExp, id.Subject, id.SubjectRegExp)
		if err != nil {
			return nil, fmt.Errorf("identities[%d]: %w", i, err)
		}
		signers = append(signers, verify.WithCertificateIdentity(identity))
	}
	if len(signers) == 0 {
		return nil, errors.New("keyless needs an identity")
	}
	return signers, nil
}

// checkAny returns nil at the first signature that holds.
func (c checker) checkAny(image name.Digest, all iter.Seq2[signed, error]) error {
	var faults []string
	for s, err := range all {
		if _, reading := errors.AsType[registryError](err); reading {
			return err
		}
		if err == nil {
			err = c.check(image, s)
		}
		if err == nil {
			return nil
		}
		faults = append(faults, err.Error())
	}
	slices.Sort(faults)
	return errors.New(cmp.Or(strings.Join(slices.Compact(faults), ", "), "the registry has no signature for it"))
}

func (c checker) check(image name.Digest, s signed) error {
	if s.payload != nil {
		if _, err := c.verifier.Verify(s.bundle, verify.NewPolicy(verify.WithArtifact(bytes.NewReader(s.payload)), c.signers...)); err != nil {
			return err
		}
		var claim struct {
			Critical struct {
				Image map[string]string `json:"image"`
			} `json:"critical"`
		}
		if json.Unmarshal(s.payload, &claim) != nil || claim.Critical.Image["docker-manifest-digest"] != image.DigestStr() {
			return errors.New("the signature is for another image")
		}
		return nil
	}
	algorithm, digits, _ := strings.Cut(image.DigestStr(), ":")
	digest, _ := hex.DecodeString(digits) // The reference has been parsed.
	result, err := c.verifier.Verify(s.bundle, verify.NewPolicy(verify.WithArtifactDigest(algorithm, digest), c.signers...))
	if err != nil {
		return err
	}
	if got := result.Statement.GetPredicateType(); !slices.Contains(c.predicates, got) {
		return fmt.Errorf("it attests %.200q, and not %s", got, strings.Join(c.predicates, " or "))
	}
	return nil
}

// signaturePredicate is the type of the statement that stands for a plain signature in a bundle.
const signaturePredicate = "https://sigstore.dev/cosign/sign/v1"

// predicateTypes holds the short names that "cosign attest --type" takes.
var predicateTypes = map[string]string{
	"custom":           "https://cosign.sigstore.dev/attestation/v1",
	"cyclonedx":        "https://cyclonedx.org/bom",
	"link":             "https://in-toto.io/Link/v1",
	"openvex":          "https://openvex.dev/ns",
	"slsaprovenance":   "https://slsa.dev/provenance/v0.2",
	"slsaprovenance02": "https://slsa.dev/provenance/v0.2",
	"slsaprovenance1":  "https://slsa.dev/provenance/v1",
	"spdx":             "https://spdx.dev/Document",
	"spdxjson":         "https://spdx.dev/Document",
	"vuln":             "https://cosign.sigstore.dev/attestation/vuln/v1",
}
