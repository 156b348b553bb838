package agent_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// peer speaks the protocol by hand, to do what the real agent would not.
type peer struct {
	*testing.T
	address      string
	key          *ecdsa.PrivateKey
	certificates []tls.Certificate
}

func newPeer(t *testing.T) *peer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return &peer{T: t, address: env.Axle.GatewayAddress, key: key}
}

// joinedPeer returns a peer with a certificate for a spoke in pull mode.
func joinedPeer(t *testing.T, spoke string) *peer {
	t.Helper()
	registerPull(t, spoke)
	p := newPeer(t)
	must(t, p.join(token(t, spoke)))
	return p
}

func (p *peer) dial() (agentv1.GatewayClient, context.Context) {
	config := &tls.Config{Certificates: p.certificates, InsecureSkipVerify: true} // the suite's own hub
	conn, err := grpc.NewClient(p.address, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	must(p.T, err)
	ctx, cancel := context.WithTimeout(p.Context(), testenv.Timeout())
	p.Cleanup(func() { cancel(); _ = conn.Close() })
	return agentv1.NewGatewayClient(conn), ctx
}

func (p *peer) csr() []byte {
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, p.key)
	must(p.T, err)
	return csr
}

func (p *peer) joinOnce(token string) error {
	gateway, ctx := p.dial()
	issued, err := gateway.Join(ctx, &agentv1.JoinRequest{Token: strings.TrimSpace(token), Csr: p.csr()})
	if err == nil {
		p.certificates = []tls.Certificate{{Certificate: [][]byte{issued.GetCertificate()}, PrivateKey: p.key}}
	}
	return err
}

// join waits out the limit on attempts, which all tests share.
func (p *peer) join(token string) (err error) {
	testenv.Eventually(p, func() error {
		err = p.joinOnce(token)
		return testenv.Expect(status.Code(err) != codes.ResourceExhausted, "%v", err)
	})
	return err
}

func (p *peer) tryConnect(hello *agentv1.Hello) (agentv1.Gateway_ConnectClient, error) {
	gateway, ctx := p.dial()
	stream, err := gateway.Connect(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&agentv1.AgentMessage{Body: &agentv1.AgentMessage_Hello{Hello: hello}}) // Recv has the error
	_, err = stream.Recv()
	return stream, err
}

func (p *peer) connect(hello *agentv1.Hello) (stream agentv1.Gateway_ConnectClient) {
	p.Helper()
	testenv.Eventually(p, func() (err error) {
		stream, err = p.tryConnect(hello)
		return err
	})
	return stream
}

func expectCode(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %s", what, err, want)
	}
}

// endOf reads a stream until it fails.
func endOf(stream agentv1.Gateway_ConnectClient) (err error) {
	for err == nil {
		_, err = stream.Recv()
	}
	return err
}

func report(t *testing.T, stream agentv1.Gateway_ConnectClient, reports ...*agentv1.Report) {
	t.Helper()
	must(t, stream.Send(&agentv1.AgentMessage{Body: &agentv1.AgentMessage_Reports{Reports: &agentv1.Reports{Reports: reports}}}))
}
