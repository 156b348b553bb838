package composite

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	function "github.com/crossplane/function-sdk-go"
	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"github.com/crossplane/function-sdk-go/response"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// With this variable set to a folder of certificates, the test binary is a function and not a suite.
const functionCertificates = "AXLE_TEST_FUNCTION_CERTIFICATES"

// stamper adds a greeting from its credentials to the ConfigMap that an earlier step rendered.
type stamper struct {
	fnv1.UnimplementedFunctionRunnerServiceServer
}

func (stamper) RunFunction(_ context.Context, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	rsp := response.To(req, response.DefaultTTL)
	fields := rsp.GetDesired().GetResources()["a"].GetResource().GetFields()
	for _, key := range []string{"spec", "forProvider", "manifest", "data"} {
		fields = fields[key].GetStructValue().GetFields()
	}
	fields["stamp"] = structpb.NewStringValue(string(req.GetCredentials()["words"].GetCredentialData().GetData()["greeting"]))
	response.ConditionTrue(rsp, "Stamped", "Done").TargetCompositeAndClaim()
	return rsp, nil
}

func serveFunction(certificates, address string) {
	fmt.Fprintln(os.Stderr, function.Serve(stamper{}, function.Listen("tcp", address), function.MTLSCertificates(certificates), function.WithMetricsServer("")))
	os.Exit(1)
}

func startFunction(t *testing.T, certificates, address string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	process := exec.CommandContext(ctx, os.Args[0], address)
	process.Env, process.Stderr = append(os.Environ(), functionCertificates+"="+certificates), os.Stderr
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		cancel()
		_ = process.Wait() // It was killed.
	}
	t.Cleanup(stop)
	return stop
}

// issueCertificate writes one self-signed certificate that serves as CA, server and client.
func issueCertificate(t *testing.T) (folder string, certificate, key []byte) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	certificate, key = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})
	folder = t.TempDir()
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(folder, name), content, 0o600)
	}
	if err := errors.Join(signErr, keyErr, write("tls.crt", certificate), write("ca.crt", certificate), write("tls.key", key)); err != nil {
		t.Fatal(err)
	}
	return folder, certificate, key
}

func TestOutsideFunctionInMidPipelineAndStopped(t *testing.T) {
	s := parallelScene(t)
	certificates, certificate, key := issueCertificate(t)
	address := testenv.Address(t)
	stop := startFunction(t, certificates, address)
	env.Hub.Applyf(t, `
apiVersion: v1
kind: Secret
metadata: {name: %[1]s, namespace: axle-system}
stringData: {tls.crt: %[2]q, ca.crt: %[2]q, tls.key: %[3]q}
---
apiVersion: v1
kind: Secret
metadata: {name: words, namespace: %[1]s}
stringData: {greeting: hello}
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: %[1]s
  annotations: {axle.dev/endpoint: %[4]q, axle.dev/tls-secret: %[1]s}
spec: {package: "example.com/stamper:v1"}`, s.name, certificate, key, address)
	s.composition("NAME", xapp, "mode: Pipeline\npipeline:\n"+templateStep(object("a", "{text: {{ $spec.text }} }"))+`- step: stamp
  functionRef: {name: NAME}
  credentials: [{name: words, source: Secret, secretRef: {namespace: NAME, name: words}}]
`+readyStep)

	claim := s.claim("text: one")
	s.settled(claim)
	env.Hub.WaitCondition(t, claim, "Stamped", "True")
	delivered := env.Hub.WaitField(t, s.delivered("a"), "data", "map[stamp:hello text:one]")
	child := env.Hub.Get(t, s.object("a"))

	stop()
	s.claim("text: two")
	env.Hub.WaitCondition(t, claim, "Synced", "False", "stamp", "cannot reach "+address)
	s.untouched(child)
	s.untouched(delivered)

	startFunction(t, certificates, address)
	env.Hub.WaitField(t, s.delivered("a"), "data", "map[stamp:hello text:two]")
	s.settled(claim)
}
