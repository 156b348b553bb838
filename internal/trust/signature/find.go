package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"google.golang.org/protobuf/encoding/protojson"
)

// Limits on what is read for one image, in each of the two formats. An attestation may hold a large bill of materials.
const (
	maxSignatures = 100
	maxBlobBytes  = 32 << 20
)

const bundleMediaType = "application/vnd.dev.sigstore.bundle"

// signed is one signature. payload is what it signs, and is nil if the bundle has a statement of its own.
type signed struct {
	bundle  *bundle.Bundle
	payload []byte
}

// A registryError says nothing about the image's signatures.
type registryError struct{ error }

func (e registryError) Unwrap() error { return e.error }

// find downloads an image's signatures or its attestations, one at a time. Cosign 2 keeps them as the layers
// of an image whose tag is made from the digest, and cosign 3 as Sigstore bundles that refer to the image.
func find(image name.Digest, attestations bool, options []remote.Option) iter.Seq2[signed, error] {
	suffix := ".sig"
	if attestations {
		suffix = ".att"
	}
	repository := image.Context()
	return func(yield func(signed, error) bool) {
		each := func(layers []v1.Descriptor, err error, parse func(v1.Descriptor, []byte) (signed, error)) bool {
			if err != nil {
				return yield(signed{}, registryError{fmt.Errorf("look for signatures: %w", err)})
			}
			// The newest are last.
			for _, layer := range layers[max(0, len(layers)-maxSignatures):] {
				var s signed
				content, err := readBlob(repository.Digest(layer.Digest.String()), options)
				if err == nil {
					s, err = parse(layer, content)
				}
				if !yield(s, err) {
					return false
				}
			}
			return true
		}
		layers, err := layersOf(repository.Tag(strings.Replace(image.DigestStr(), ":", "-", 1)+suffix), options)
		if each(layers, err, func(layer v1.Descriptor, content []byte) (signed, error) {
			return fromLayer(layer, content, attestations)
		}) {
			layers, err = bundlesOf(image, options)
			each(layers, err, fromBundle)
		}
	}
}

// layersOf finds none in an image that does not exist.
func layersOf(ref name.Reference, options []remote.Option) ([]v1.Descriptor, error) {
	descriptor, err := remote.Get(ref, options...)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var manifest v1.Manifest
	err = json.Unmarshal(descriptor.Manifest, &manifest)
	return manifest.Layers, err
}

func bundlesOf(image name.Digest, options []remote.Option) (bundles []v1.Descriptor, _ error) {
	index, err := remote.Referrers(image, options...)
	if err != nil {
		return nil, err
	}
	referrers, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	// Registries differ in the artifact type that they list, so the layer's own type decides.
	for _, referrer := range referrers.Manifests[max(0, len(referrers.Manifests)-maxSignatures):] {
		layers, err := layersOf(image.Context().Digest(referrer.Digest.String()), options)
		if err != nil {
			return nil, err
		}
		if len(layers) == 1 && strings.HasPrefix(string(layers[0].MediaType), bundleMediaType) {
			bundles = append(bundles, layers[0])
		}
	}
	return bundles, nil
}

func readBlob(ref name.Digest, options []remote.Option) ([]byte, error) {
	layer, err := remote.Layer(ref, options...)
	var stream io.ReadCloser
	if err == nil {
		stream, err = layer.Compressed()
	}
	if err != nil {
		return nil, registryError{fmt.Errorf("download a signature: %w", err)}
	}
	defer func() { _ = stream.Close() }()
	content, err := io.ReadAll(io.LimitReader(stream, maxBlobBytes+1))
	if len(content) > maxBlobBytes {
		return nil, fmt.Errorf("a signature is larger than the limit of %d MiB", maxBlobBytes>>20)
	}
	return content, err
}

func fromBundle(_ v1.Descriptor, content []byte) (signed, error) {
	b := &bundle.Bundle{}
	return signed{bundle: b}, b.UnmarshalJSON(content)
}

// The annotations of a layer in cosign 2's format.
const (
	annotationSignature   = "dev.cosignproject.cosign/signature"
	annotationCertificate = "dev.sigstore.cosign/certificate"
	annotationLogEntry    = "dev.sigstore.cosign/bundle"
)

// fromLayer makes a bundle of a layer in cosign 2's format, so that one verifier checks both.
func fromLayer(layer v1.Descriptor, content []byte, attestation bool) (s signed, err error) {
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}}
	if block, _ := pem.Decode([]byte(layer.Annotations[annotationCertificate])); block != nil {
		material.Content = &protobundle.VerificationMaterial_Certificate{Certificate: &protocommon.X509Certificate{RawBytes: block.Bytes}}
		if material.TlogEntries, err = logEntries(layer.Annotations[annotationLogEntry]); err != nil {
			return s, fmt.Errorf("read a signature's entry in the transparency log: %w", err)
		}
	}
	b := &protobundle.Bundle{MediaType: bundleMediaType + "+json;version=0.1", VerificationMaterial: material}
	if attestation {
		envelope := &protodsse.Envelope{}
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(content, envelope)
		b.Content = &protobundle.Bundle_DsseEnvelope{DsseEnvelope: envelope}
	} else {
		digest := sha256.Sum256(content)
		message := &protocommon.MessageSignature{MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: digest[:]}}
		message.Signature, err = base64.StdEncoding.DecodeString(layer.Annotations[annotationSignature])
		b.Content, s.payload = &protobundle.Bundle_MessageSignature{MessageSignature: message}, content
	}
	if err != nil {
		return s, fmt.Errorf("read a signature: %w", err)
	}
	s.bundle, err = bundle.NewBundle(b)
	return s, err
}

// logEntries reads Rekor's promise to include a signature. An empty text has none.
func logEntries(text string) ([]*protorekor.TransparencyLogEntry, error) {
	if text == "" {
		return nil, nil
	}
	var promise struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(text), &promise); err != nil {
		return nil, err
	}
	var body struct{ Kind, APIVersion string }
	entry := promise.Payload
	log, err := hex.DecodeString(entry.LogID)
	if err := errors.Join(err, json.Unmarshal(entry.Body, &body)); err != nil {
		return nil, err
	}
	return []*protorekor.TransparencyLogEntry{{
		LogIndex: entry.LogIndex, LogId: &protocommon.LogId{KeyId: log}, IntegratedTime: entry.IntegratedTime,
		KindVersion: &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion}, CanonicalizedBody: entry.Body,
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
	}}, nil
}
