package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/trust/authority"
)

const (
	handshakeTimeout = 20 * time.Second
	// A connection without a valid certificate gets enough bytes and time for a join, and no more.
	anonymousBytes = 64 << 10
	anonymousTime  = 30 * time.Second

	maxStreamsPerConnection = 4
	maxHeaderBytes          = 8 << 10
	maxIdle                 = time.Minute
	// Small buffers, because there is a pair for each of thousands of quiet connections.
	bufferBytes = 8 << 10
)

func newGRPCServer(s *server) *grpc.Server {
	g := grpc.NewServer(
		grpc.Creds(anonymousLimits{cas: s.cas, TransportCredentials: credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS13,
			// The handshake only proves that the client has the key. Connect verifies the certificate, so that it can say why it refuses one.
			ClientAuth:             tls.RequestClientCert,
			SessionTicketsDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if ca := s.cas.current().ForProtocols(hello.SupportedProtos); ca != nil {
					return &ca.Gateway, nil
				}
				return nil, errNoCA
			},
		})}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: maxIdle}),
		grpc.MaxRecvMsgSize(agentv1.MaxMessageBytes),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ReadBufferSize(bufferBytes),
		grpc.WriteBufferSize(bufferBytes),
		grpc.WaitForHandlers(true),
	)
	agentv1.RegisterGatewayServer(g, s)
	return g
}

// A caller is the holder of a valid certificate.
type caller struct {
	authority.Agent
	ca agentv1.Pin
}

// authenticate verifies a connection's client certificate.
func authenticate(cas authority.Set, info credentials.AuthInfo, now time.Time) (caller, error) {
	secured, _ := info.(credentials.TLSInfo)
	if len(secured.State.PeerCertificates) == 0 {
		return caller{}, errors.New("no client certificate")
	}
	refusal := errors.New("the certificate is from no CA of this hub")
	for _, ca := range cas {
		agent, err := ca.Verify(secured.State.PeerCertificates[0], now)
		if err == nil {
			return caller{Agent: agent, ca: ca.Pin}, nil
		}
		if !errors.As(err, &x509.UnknownAuthorityError{}) {
			refusal = fmt.Errorf("the certificate is not valid: %w", err)
		}
	}
	return caller{}, refusal
}

// anonymousLimits bounds what a client can make the hub hold before it has shown a valid certificate.
type anonymousLimits struct {
	credentials.TransportCredentials
	cas *caController
}

func (s anonymousLimits) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if _, err := authenticate(s.cas.current(), info, time.Now()); err != nil {
		conn = anonymousConn{
			Conn:   conn,
			reader: io.LimitReader(conn, anonymousBytes),
			expiry: time.AfterFunc(anonymousTime, func() { _ = raw.Close() }),
		}
	}
	return conn, info, nil
}

func (s anonymousLimits) Clone() credentials.TransportCredentials {
	return anonymousLimits{TransportCredentials: s.TransportCredentials.Clone(), cas: s.cas}
}

type anonymousConn struct {
	net.Conn
	reader io.Reader
	expiry *time.Timer
}

func (c anonymousConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c anonymousConn) Close() error {
	c.expiry.Stop()
	return c.Conn.Close()
}
