package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"
)

// sshSession stands in for go-git's SSH transport, which reads ~/.ssh/config and cannot be
// interrupted while a server stays silent.
type sshSession struct {
	conn   net.Conn
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr io.Reader
	asked  bool
}

func dialSSH(ctx context.Context, ep *transport.Endpoint, c Credentials, limit int64) (session, error) {
	if c.Identity == "" || c.KnownHosts == "" {
		return nil, errors.New("SSH needs a Secret with the keys identity and known_hosts")
	}
	signer, err := ssh.ParsePrivateKey([]byte(c.Identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && c.Password != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(c.Identity), []byte(strings.TrimRight(c.Password, "\r\n")))
	}
	if err != nil {
		return nil, fmt.Errorf("read identity: %w", err)
	}
	addr := net.JoinHostPort(strings.Trim(ep.Host, "[]"), strconv.Itoa(cmp.Or(ep.Port, 22)))
	hosts, err := readKnownHosts(c.KnownHosts, addr)
	if err != nil {
		return nil, fmt.Errorf("read known_hosts: %w", err)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	client, err := logIn(conn, addr, cmp.Or(ep.User, "git"), signer, hosts)
	if err != nil {
		return nil, err
	}
	s := &sshSession{conn: conn}
	if err := s.start(client, ep.Path, limit); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("start git-upload-pack on %s: %w", addr, err)
	}
	return s, nil
}

func logIn(conn net.Conn, addr, user string, key ssh.Signer, hosts hostTrust) (*ssh.Client, error) {
	var trusted atomic.Bool
	c, channels, requests, err := ssh.NewClientConn(conn, addr, &ssh.ClientConfig{
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyAlgorithms: hosts.algorithms,
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			if err := hosts.check(host, remote, key); err != nil {
				return fmt.Errorf("known_hosts does not vouch for %s with key %s: %w", host, ssh.FingerprintSHA256(key), err)
			}
			trusted.Store(true)
			return nil
		},
	})
	switch {
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case trusted.Load(): // only the login follows the check of the host
		return nil, fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return nil, err
}

func (s *sshSession) start(client *ssh.Client, path string, limit int64) error {
	cmd, err := client.NewSession()
	if err != nil {
		return err
	}
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if s.stderr, err = cmd.StderrPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.stdout = http.MaxBytesReader(nil, io.NopCloser(stdout), limit)
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	if strings.HasPrefix(path, "-") {
		return errors.New("the repository's path starts with a dash")
	}
	// Git servers expect the quotes even where a shell would not need them.
	return cmd.Start("git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'")
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	switch err := refs.Decode(s.stdout); {
	case errors.Is(err, packp.ErrEmptyInput):
		said, _ := io.ReadAll(io.LimitReader(s.stderr, 256))
		return nil, fmt.Errorf("the git server ended the session: %q", bytes.TrimSpace(said))
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, transport.ErrEmptyRemoteRepository
	case err != nil:
		return nil, err
	}
	transport.FilterUnsupportedCapabilities(refs.Capabilities)
	return refs, nil
}

func (s *sshSession) UploadPack(_ context.Context, req *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.asked = true
	if err := req.UploadRequest.Encode(s.stdin); err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(s.stdin).EncodeString("done\n"); err != nil {
		return nil, err
	}
	resp := packp.NewUploadPackResponse(req)
	return resp, resp.Decode(s.stdout)
}

func (s *sshSession) Close() error {
	if !s.asked {
		_, _ = s.stdin.Write(pktline.FlushPkt) // says goodbye, which keeps the server's log clean
	}
	return s.conn.Close()
}
