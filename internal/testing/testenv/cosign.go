package testenv

import (
	"os"
	"path/filepath"
	"strconv"
)

// Cosign is the real cosign with a new key. It calls no Sigstore.
type Cosign struct {
	// PublicKey is the key's public half, as PEM.
	PublicKey string

	dir string
	env []string
}

// NewCosign makes a key. env holds further NAME=value pairs, such as those for a registry's CA and login.
func NewCosign(t TB, env ...string) Cosign {
	t.Helper()
	dir, err := os.MkdirTemp("", "axle-cosign-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// Nothing listens at the proxy's address.
	c := Cosign{dir: dir, env: append([]string{"HOME=" + dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=http://" + Address(t), "NO_PROXY=", "no_proxy="}, env...)}
	Command{Program: "cosign", Args: []string{"generate-key-pair"}, Dir: dir, Env: c.env}.Run(t).OK(t)
	public, err := os.ReadFile(filepath.Join(dir, "cosign.pub"))
	must(t, err)
	c.PublicKey = string(public)
	return c
}

// Sign signs an image, as a Sigstore bundle or in the format of cosign 2.
func (c Cosign) Sign(t TB, image string, asBundle bool) {
	t.Helper()
	c.run(t, asBundle, "", "sign", image)
}

// Attest signs a statement of a type about an image.
func (c Cosign) Attest(t TB, image, predicateType string, asBundle bool) {
	t.Helper()
	c.run(t, asBundle, `{"made": "here"}`, "attest", "--type="+predicateType, "--predicate=-", image)
}

func (c Cosign) run(t TB, asBundle bool, stdin string, args ...string) {
	t.Helper()
	args = append(args, "--yes", "--key=cosign.key", "--tlog-upload=false", "--use-signing-config=false", "--new-bundle-format="+strconv.FormatBool(asBundle))
	Command{Program: "cosign", Args: args, Stdin: stdin, Dir: c.dir, Env: c.env}.Run(t).OK(t)
}
