package gittest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// ServeGitHub serves the repository to the installation of a GitHub App, as GitHub Enterprise Server's docs
// describe it. It gives a token only for reading this repository, and takes only the latest.
func (r *Repo) ServeGitHub() *Server {
	r.t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		r.t.Fatal(err)
	}
	s, mux := &Server{}, http.NewServeMux()
	s.GitHubApp = gitrepo.GitHubApp{
		ID: "12", InstallationID: "34",
		PrivateKey: string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
	mux.HandleFunc("POST /api/v3/app/installations/34/access_tokens", func(w http.ResponseWriter, req *http.Request) {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) { return key.Public(), nil }, jwt.WithValidMethods([]string{"RS256"}))
		asked, _ := io.ReadAll(req.Body)
		switch {
		case err != nil || claims.Issuer != "12":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.TrimSpace(string(asked)) != `{"repositories":["platform"],"permissions":{"contents":"read"}}`:
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(map[string]any{"token": fmt.Sprint("ghs_", s.Tokens.Add(1)), "expires_at": time.Now().Add(time.Hour)})
		}
	})
	backend := r.backend(s)
	mux.HandleFunc("/team/platform.git/", func(w http.ResponseWriter, req *http.Request) {
		if user, token, _ := req.BasicAuth(); user != "x-access-token" || token != fmt.Sprint("ghs_", s.Tokens.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		req.URL.Path = "/.git" + strings.TrimPrefix(req.URL.Path, "/team/platform.git")
		backend(w, req)
	})
	s.URL = r.serveTLS(s, mux) + "/team/platform.git"
	return s
}
