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
	// A connection without a valid certificate gets enough for a join, and no more.
	strangerBytes = 64 << 10
	strangerTime  = 30 * time.Second

	maxStreamsPerConnection = 4
	maxHeaderBytes          = 8 << 10
	maxIdle                 = time.Minute
	// Small buffers, because there is a pair for each of thousands of quiet connections.
	bufferBytes = 8 << 10
)

func (g *gateway) newServer() *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(strangerLimits{gateway: g, TransportCredentials: credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS13,
			// The handshake proves the key. The calls judge the certificate, so that they can say why.
			ClientAuth:             tls.RequestClientCert,
			SessionTicketsDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if ca := g.authorities().Offered(hello.SupportedProtos); ca != nil {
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
	agentv1.RegisterGatewayServer(server, g)
	return server
}

// caller is the holder of a valid certificate.
type caller struct {
	authority.Agent
	ca agentv1.Pin
}

// identify judges the certificate of a connection.
func (g *gateway) identify(info credentials.AuthInfo) (caller, error) {
	secured, _ := info.(credentials.TLSInfo)
	if len(secured.State.PeerCertificates) == 0 {
		return caller{}, errors.New("no client certificate")
	}
	refusal := errors.New("the certificate is from no CA of this hub")
	for _, ca := range g.authorities() {
		agent, err := ca.Verify(secured.State.PeerCertificates[0], time.Now())
		if err == nil {
			return caller{Agent: agent, ca: ca.Pin}, nil
		}
		if !errors.As(err, &x509.UnknownAuthorityError{}) {
			refusal = fmt.Errorf("the certificate is not valid: %w", err)
		}
	}
	return caller{}, refusal
}

// strangerLimits bounds what a client can make the hub hold before it has shown a valid certificate.
type strangerLimits struct {
	credentials.TransportCredentials
	gateway *gateway
}

func (s strangerLimits) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := s.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if _, stranger := s.gateway.identify(info); stranger != nil {
		conn = strangerConn{
			Conn:   conn,
			reader: io.LimitReader(conn, strangerBytes),
			expiry: time.AfterFunc(strangerTime, func() { _ = raw.Close() }),
		}
	}
	return conn, info, nil
}

func (s strangerLimits) Clone() credentials.TransportCredentials {
	return strangerLimits{TransportCredentials: s.TransportCredentials.Clone(), gateway: s.gateway}
}

type strangerConn struct {
	net.Conn
	reader io.Reader
	expiry *time.Timer
}

func (c strangerConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c strangerConn) Close() error {
	c.expiry.Stop()
	return c.Conn.Close()
}
