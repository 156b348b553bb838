package gittest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi" // git's own server is a CGI program, and this one listens on loopback
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// Password is what the HTTPS server asks of the user "reader", or as a bearer token.
const Password = "correct-horse-battery"

// Server serves one repository until the test ends.
type Server struct {
	// Remote has the URL, and credentials that work.
	gitrepo.Remote
	// Down makes the server drop each connection.
	Down atomic.Bool
	// Lists and Fetches count an HTTP server's lists of references and packs.
	Lists, Fetches atomic.Int64
	// Tokens counts those that a GitHub has issued.
	Tokens atomic.Int64
}

// ServeHTTP serves the repository to anyone, without TLS.
func (r *Repo) ServeHTTP() *Server {
	s := &Server{}
	server := httptest.NewServer(r.backend(s))
	r.t.Cleanup(server.Close)
	s.URL = server.URL + "/.git"
	return s
}

// ServeHTTPS serves the repository with a private CA and a password.
func (r *Repo) ServeHTTPS() *Server {
	s := &Server{}
	backend := r.backend(s)
	base := r.serveTLS(s, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		user, password, _ := req.BasicAuth()
		if user+":"+password != "reader:"+Password && req.Header.Get("Authorization") != "Bearer "+Password {
			http.Error(w, "no user has the password "+password, http.StatusUnauthorized)
			return
		}
		backend(w, req)
	}))
	s.URL, s.Username, s.Password = base+"/.git", "reader", Password
	return s
}

// serveTLS returns the server's URL, and gives s its CA.
func (r *Repo) serveTLS(s *Server, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	r.t.Cleanup(server.Close)
	s.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return server.URL
}

func (r *Repo) backend(s *Server) http.HandlerFunc {
	git, err := exec.LookPath("git")
	if err != nil {
		r.t.Fatal(err)
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append(environment(), "GIT_PROJECT_ROOT="+r.Dir, "GIT_HTTP_EXPORT_ALL=1"),
	}
	return func(w http.ResponseWriter, req *http.Request) {
		switch {
		case s.Down.Load():
			panic(http.ErrAbortHandler)
		case req.Method == http.MethodPost:
			s.Fetches.Add(1)
		default:
			s.Lists.Add(1)
		}
		backend.ServeHTTP(w, req)
	}
}

// NewKey returns an SSH key, and its private half as a file holds it.
func NewKey(t testing.TB) (ssh.Signer, string) {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		t.Fatal(err)
	}
	return signer, string(pem.EncodeToMemory(block))
}

// ServeSSH serves the repository to one key.
func (r *Repo) ServeSSH() *Server {
	r.t.Helper()
	host, _ := NewKey(r.t)
	return r.serveSSH(host)
}

// ServeSSHWithCertificate is ServeSSH by a host that also has an authority's certificate for a name.
func (r *Repo) ServeSSHWithCertificate(authority ssh.Signer, name string) *Server {
	r.t.Helper()
	host, _ := NewKey(r.t)
	certificate := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{name}, ValidBefore: ssh.CertTimeInfinity}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		r.t.Fatal(err)
	}
	certified, err := ssh.NewCertSigner(certificate, host)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.serveSSH(host, certified)
}

// serveSSH puts the first of the host's keys in KnownHosts.
func (r *Repo) serveSSH(host ...sshserver.Signer) *Server {
	r.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	const path = "/team's/platform.git"
	user, identity := NewKey(r.t)
	s := &Server{}
	s.URL = "ssh://git@" + listener.Addr().String() + path
	s.Identity, s.KnownHosts = identity, knownhosts.Line([]string{listener.Addr().String()}, host[0].PublicKey())+"\n"
	server := &sshserver.Server{
		HostSigners: host,
		PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
			return sshserver.KeysEqual(key, user.PublicKey())
		},
		ConnCallback: func(_ sshserver.Context, conn net.Conn) net.Conn {
			if s.Down.Load() {
				return nil
			}
			return conn
		},
		Handler: func(session sshserver.Session) {
			if !slices.Equal(session.Command(), []string{"git-upload-pack", path}) {
				_, _ = io.WriteString(session.Stderr(), "repository not found")
				return
			}
			cmd := exec.CommandContext(session.Context(), "git", "upload-pack", r.Dir)
			cmd.Env, cmd.Stdout, cmd.Stderr = environment(), session, session.Stderr()
			stdin, _ := cmd.StdinPipe() // fails only if Stdin is set
			go func() {
				_, _ = io.Copy(stdin, session)
				_ = stdin.Close()
			}()
			_ = cmd.Run() // the client sees a failure for itself
		},
	}
	go func() { _ = server.Serve(listener) }() // ends with Close
	r.t.Cleanup(func() { _ = server.Close() })
	return s
}
