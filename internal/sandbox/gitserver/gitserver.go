// Package gitserver keeps a git repository in a folder and serves it, read-only, on loopback. It is
// for the demo and for tests, and needs no git program.
package gitserver

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/server"
)

const repoPath = "/platform.git"

// Server serves one repository over git's smart HTTP protocol. It answers whole clones, which is
// all that the hub asks for; people commit in Dir.
type Server struct {
	// URL is what a Source's spec.git.url takes.
	URL string
	// Dir is the work tree, on branch main. Commits that git itself makes there are served too.
	Dir string

	http *http.Server
}

// Start serves the repository in dir, and makes an empty one if there is none.
func Start(dir string) (*Server, error) {
	_, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	if err != nil && !errors.Is(err, git.ErrRepositoryAlreadyExists) {
		return nil, fmt.Errorf("make a repository in %s: %w", dir, err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for git: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String() + repoPath, Dir: dir}
	mux := http.NewServeMux()
	mux.Handle("GET "+repoPath+"/info/refs", s.handler("advertisement", advertise))
	mux.Handle("POST "+repoPath+"/git-upload-pack", s.handler("result", uploadPack))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.http.Serve(listener) }() // ends with Close
	return s, nil
}

// Close stops serving, and leaves the folder.
func (s *Server) Close() error { return s.http.Close() }

// Commit commits everything in the work tree, and returns the commit's hash.
func (s *Server) Commit(message string) (string, error) {
	repo, err := git.PlainOpen(s.Dir)
	if err != nil {
		return "", fmt.Errorf("open %s: %w", s.Dir, err)
	}
	tree, err := repo.Worktree()
	if err != nil {
		return "", fmt.Errorf("open %s: %w", s.Dir, err)
	}
	if err := tree.AddWithOptions(&git.AddOptions{All: true}); err != nil {
		return "", fmt.Errorf("stage %s: %w", s.Dir, err)
	}
	author := &object.Signature{Name: "axle", Email: "axle@example.com", When: time.Now()}
	hash, err := tree.Commit(message, &git.CommitOptions{Author: author, AllowEmptyCommits: true})
	if err != nil {
		return "", fmt.Errorf("commit in %s: %w", s.Dir, err)
	}
	return hash.String(), nil
}

type service func(http.ResponseWriter, *http.Request, transport.UploadPackSession) error

func (s *Server) handler(reply string, serve service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-"+reply)
		session, err := s.session()
		if err == nil {
			err = serve(w, r, session)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// session opens the repository anew, since another program may have changed it.
func (s *Server) session() (transport.UploadPackSession, error) {
	repo, err := git.PlainOpen(s.Dir)
	if err != nil {
		return nil, err
	}
	ep := &transport.Endpoint{Path: repoPath}
	return server.NewServer(server.MapLoader{ep.String(): repo.Storer}).NewUploadPackSession(ep, nil)
}

func advertise(w http.ResponseWriter, r *http.Request, session transport.UploadPackSession) error {
	if r.FormValue("service") != transport.UploadPackServiceName {
		http.Error(w, "this repository is read-only: commit in its folder", http.StatusForbidden)
		return nil
	}
	refs, err := session.AdvertisedReferencesContext(r.Context())
	if err != nil {
		return err
	}
	refs.Prefix = [][]byte{[]byte("# service=" + transport.UploadPackServiceName), pktline.Flush}
	return refs.Encode(w)
}

func uploadPack(w http.ResponseWriter, r *http.Request, session transport.UploadPackSession) error {
	req := packp.NewUploadPackRequest()
	if err := req.Decode(http.MaxBytesReader(w, r.Body, 1<<20)); err != nil {
		return err
	}
	resp, err := session.UploadPack(r.Context(), req)
	if err != nil {
		return err
	}
	return resp.Encode(w)
}
