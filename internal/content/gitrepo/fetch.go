package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

// fetch downloads one commit into memory: without history, wherever the server allows that.
func fetch(ctx context.Context, s session, commit plumbing.Hash, limit int64) (*Tree, error) {
	refs, err := s.AdvertisedReferencesContext(ctx)
	if err != nil {
		return nil, err
	}
	req, err := uploadRequest(refs, commit)
	if err != nil {
		return nil, err
	}
	resp, err := s.UploadPack(ctx, req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Close() }()

	var stream io.Reader = resp
	if req.Capabilities.Supports(capability.Sideband64k) {
		stream = sideband.NewDemuxer(sideband.Sideband64k, resp)
	}
	objects, size, err := unpack(stream, limit)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	} else if err != nil {
		return nil, err
	}
	return treeOf(objects, commit, size)
}

func uploadRequest(refs *packp.AdvRefs, commit plumbing.Hash) (*packp.UploadPackRequest, error) {
	req := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	req.Capabilities.Delete(capability.Sideband)
	want, advertised := advertisedTip(refs, commit)
	if !advertised && !refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		req.Wants = branchesAndTags(refs)
		return req, nil
	}
	req.Wants = []plumbing.Hash{want}
	if !refs.Capabilities.Supports(capability.Shallow) {
		return req, nil
	}
	req.Depth = packp.DepthCommits(1)
	return req, req.Capabilities.Set(capability.Shallow)
}

// resolve finds the commit of a branch, a tag or a full reference name. Empty means HEAD.
func resolve(refs *packp.AdvRefs, ref string) (plumbing.Hash, error) {
	if ref == "" || ref == "HEAD" {
		if refs.Head == nil {
			return plumbing.ZeroHash, errors.New("the repository has no default branch: name a ref")
		}
		return *refs.Head, nil
	}
	names := []string{"refs/heads/" + ref, "refs/tags/" + ref}
	if strings.HasPrefix(ref, "refs/") {
		names = []string{ref}
	}
	var found []plumbing.Hash
	for _, name := range names {
		if commit, annotated := refs.Peeled[name]; annotated {
			found = append(found, commit)
		} else if commit, ok := refs.References[name]; ok {
			found = append(found, commit)
		}
	}
	switch len(found) {
	case 0:
		return plumbing.ZeroHash, fmt.Errorf("the repository has no branch or tag %q (a commit needs all 40 digits)", ref)
	case 1:
		return found[0], nil
	}
	return plumbing.ZeroHash, fmt.Errorf("%q is both a branch and a tag: write %s or %s", ref, names[0], names[1])
}

// advertisedTip returns the advertised reference's object that is, or is a tag of, the commit, or else the commit.
func advertisedTip(refs *packp.AdvRefs, commit plumbing.Hash) (plumbing.Hash, bool) {
	if refs.Head != nil && *refs.Head == commit {
		return commit, true
	}
	for name, hash := range refs.References {
		if hash == commit || refs.Peeled[name] == commit {
			return hash, true
		}
	}
	return commit, false
}

// branchesAndTags lists the objects from which all of the repository's history can be reached.
func branchesAndTags(refs *packp.AdvRefs) []plumbing.Hash {
	var tips []plumbing.Hash
	for name, hash := range refs.References {
		if n := plumbing.ReferenceName(name); n.IsBranch() || n.IsTag() {
			tips = append(tips, hash)
		}
	}
	return tips
}
