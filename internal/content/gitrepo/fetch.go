package gitrepo

import (
	"context"
	"errors"
	"io"
	"net/http"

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
	tree, err := treeOf(objects, commit)
	if err != nil {
		return nil, err
	}
	tree.size = size
	return tree, nil
}

func uploadRequest(refs *packp.AdvRefs, commit plumbing.Hash) (*packp.UploadPackRequest, error) {
	req := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	req.Capabilities.Delete(capability.Sideband)
	want, advertised := advertisedTip(refs, commit)
	switch {
	case advertised:
		req.Wants = []plumbing.Hash{want}
	case refs.Capabilities.Supports(capability.AllowReachableSHA1InWant):
		req.Wants = []plumbing.Hash{commit}
	default:
		req.Wants = branchesAndTags(refs)
		return req, nil
	}
	if !refs.Capabilities.Supports(capability.Shallow) {
		return req, nil
	}
	req.Depth = packp.DepthCommits(1)
	return req, req.Capabilities.Set(capability.Shallow)
}
