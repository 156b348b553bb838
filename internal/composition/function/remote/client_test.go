package remote

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// echo answers with the caller's address, unless the request's tag tells it to hang, to refuse or to give its deadline.
type echo struct {
	fnv1.UnimplementedFunctionRunnerServiceServer
}

func (echo) RunFunction(ctx context.Context, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	if req.GetMeta().GetTag() == "hang" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if deadline, _ := ctx.Deadline(); req.GetMeta().GetTag() == "deadline" {
		return &fnv1.RunFunctionResponse{Meta: &fnv1.ResponseMeta{Tag: time.Until(deadline).Round(time.Minute).String()}}, nil
	}
	if req.GetMeta().GetTag() == "refuse" {
		return nil, status.Error(codes.PermissionDenied, "hunter2 is wrong")
	}
	caller, _ := peer.FromContext(ctx)
	return &fnv1.RunFunctionResponse{Meta: &fnv1.ResponseMeta{Tag: caller.Addr.String()}}, nil
}

// identity is a self-signed certificate that serves both ends and trusts only itself.
func identity(t *testing.T) *tls.Config {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, _ := x509.CreateCertificate(nil, template, template, public, private)
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	}
}

func serve(t *testing.T, service string) (*Endpoint, *grpc.Server) {
	config := identity(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, description := grpc.NewServer(grpc.Creds(credentials.NewTLS(config))), fnv1.FunctionRunnerService_ServiceDesc
	description.ServiceName = "apiextensions.fn.proto." + service + ".FunctionRunnerService"
	server.RegisterService(&description, echo{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return &Endpoint{Target: listener.Addr().String(), TLS: config}, server
}

func caller(t *testing.T, endpoint *Endpoint, timeout time.Duration) func(tag string) (string, error) {
	client := NewClient(func(context.Context, string) (Endpoint, error) { return *endpoint, nil }, timeout)
	t.Cleanup(client.Close)
	return func(tag string) (string, error) {
		rsp, err := client.RunFunction(t.Context(), "f", &fnv1.RunFunctionRequest{Meta: &fnv1.RequestMeta{Tag: tag}})
		return rsp.GetMeta().GetTag(), err
	}
}

func TestAConnectionLastsUntilItsEndpointChanges(t *testing.T) {
	for _, version := range []string{"v1", "v1beta1"} {
		endpoint, _ := serve(t, version)
		call := caller(t, endpoint, time.Minute)
		first, err1 := call("")
		second, err2 := call("")
		endpoint.Version = "renewed"
		third, err3 := call("")
		if err := errors.Join(err1, err2, err3); err != nil || first != second || second == third {
			t.Errorf("%s: called from %s, %s and %s: %v", version, first, second, third, err)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	endpoint, server := serve(t, "v1")
	if _, err := caller(t, endpoint, 50*time.Millisecond)("hang"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a function that never answers: %v", err)
	}
	anonymous, distrustful := endpoint.TLS.Clone(), identity(t)
	anonymous.Certificates = nil
	for name, config := range map[string]*tls.Config{"no client certificate": anonymous, "another CA": distrustful, "no TLS": nil} {
		if _, err := caller(t, &Endpoint{Target: endpoint.Target, TLS: config}, time.Minute)(""); err == nil {
			t.Errorf("the call succeeded with %s", name)
		}
	}
	server.Stop()
	if _, err := caller(t, endpoint, time.Minute)(""); err == nil || !strings.Contains(err.Error(), "cannot reach "+endpoint.Target) {
		t.Errorf("a stopped function: %v", err)
	}
}

func TestOnlyTheCodeOfARefusalIsSafeToShow(t *testing.T) {
	endpoint, _ := serve(t, "v1")
	_, err := caller(t, endpoint, time.Minute)("refuse")
	if want := "call " + endpoint.Target + ": rpc error: code = PermissionDenied desc = hunter2 is wrong"; err == nil || err.Error() != want {
		t.Fatalf("got %v, want %s", err, want)
	}
	if got, want := redact.Error(err).Error(), "call "+endpoint.Target+": code PermissionDenied: (redacted)"; got != want || status.Code(err) != codes.PermissionDenied {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFunctionHasAsLongAsCrossplaneGivesIt(t *testing.T) {
	endpoint, _ := serve(t, "v1")
	client := NewClient(func(context.Context, string) (Endpoint, error) { return *endpoint, nil }, DefaultTimeout)
	defer client.Close()
	rsp, err := client.RunFunction(t.Context(), "slow", &fnv1.RunFunctionRequest{Meta: &fnv1.RequestMeta{Tag: "deadline"}})
	if got := rsp.GetMeta().GetTag(); err != nil || got != "2m0s" {
		t.Errorf("it has %s: %v", got, err)
	}
}
