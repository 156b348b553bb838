package v1beta1

// Verification says who must have signed an image.
type Verification struct {
	// +kubebuilder:validation:Enum=Cosign
	Provider string `json:"provider"`
	// +optional
	Cosign *Cosign `json:"cosign,omitempty"`
}

// Cosign checks the signatures that cosign makes.
type Cosign struct {
	// Authorities are alternatives: one that vouches for the image is enough.
	// +kubebuilder:validation:MaxItems=64
	Authorities []CosignAuthority `json:"authorities"`
}

// A CosignAuthority is a signer. It has one of key and keyless.
type CosignAuthority struct {
	Name string `json:"name"`
	// +optional
	Key *KeyReference `json:"key,omitempty"`
	// +optional
	Keyless *Keyless `json:"keyless,omitempty"`
	// Attestations ask for a signed statement of one of these types, in place of a plain signature.
	// +optional
	Attestations []Attestation `json:"attestations,omitempty"`
}

// KeyReference names a public key.
type KeyReference struct {
	SecretRef SecretKeyReference `json:"secretRef"`
	// HashAlgorithm is sha224, sha256, sha384 or sha512.
	// +optional
	// +kubebuilder:default=sha256
	HashAlgorithm string `json:"hashAlgorithm,omitempty"`
}

// SecretKeyReference names a key of a Secret in the namespace where packages run.
type SecretKeyReference struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Keyless trusts the certificates that Sigstore has issued to some identities.
type Keyless struct {
	// Identities are alternatives.
	Identities []Identity `json:"identities"`
	// InsecureIgnoreSCT accepts a certificate that has no proof of being in a certificate transparency log.
	// +optional
	InsecureIgnoreSCT bool `json:"insecureIgnoreSCT,omitempty"`
}

// An Identity needs an issuer and a subject. A regular expression wins over the exact value.
type Identity struct {
	// +optional
	Issuer string `json:"issuer,omitempty"`
	// +optional
	Subject string `json:"subject,omitempty"`
	// +optional
	IssuerRegExp string `json:"issuerRegExp,omitempty"`
	// +optional
	SubjectRegExp string `json:"subjectRegExp,omitempty"`
}

// An Attestation is a type of signed statement about an image.
type Attestation struct {
	Name string `json:"name"`
	// PredicateType is a URI, or a name that `cosign attest --type` takes, such as spdxjson.
	PredicateType string `json:"predicateType"`
}
