package gitrepo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/storage/memory"
)

// ErrTooLarge means that a commit is past the Pool's limit.
var ErrTooLarge = errors.New("the repository is too large")

// objectOverhead is about what an object takes in memory beside its content. Counting it bounds a
// commit of very many tiny files.
const objectOverhead = 256

// fetch downloads one commit into memory: without history, wherever the server allows that.
func fetch(ctx context.Context, s session, commit plumbing.Hash, limit int64) (*Tree, error) {
	refs, err := s.AdvertisedReferencesContext(ctx)
	if err != nil {
		return nil, err
	}
	req, err := request(refs, commit)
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
	pack, err := io.ReadAll(stream)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	} else if err != nil {
		return nil, err
	}
	if err := checkSize(pack, limit); err != nil {
		return nil, err
	}
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, bytes.NewReader(pack)); err != nil {
		return nil, fmt.Errorf("unpack: %w", err)
	}
	return treeOf(objects, commit)
}

func request(refs *packp.AdvRefs, commit plumbing.Hash) (*packp.UploadPackRequest, error) {
	req := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	req.Capabilities.Delete(capability.Sideband)
	want, advertised := tip(refs, commit)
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

// checkSize adds up what a pack unpacks to, before any of it is held in memory.
func checkSize(pack []byte, limit int64) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return fmt.Errorf("unpack: %w", err)
	}
	left := limit
	var delta bytes.Buffer
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return fmt.Errorf("unpack: %w", err)
		}
		if header.Length < 0 || header.Length > left-objectOverhead {
			return tooLarge(limit)
		}
		left -= header.Length + objectOverhead
		if !header.Type.IsDelta() {
			continue
		}
		delta.Reset()
		if _, _, err := scanner.NextObject(&delta); err != nil {
			return fmt.Errorf("unpack: %w", err)
		}
		// A delta starts with the sizes of its base and of its result.
		_, baseErr := binary.ReadUvarint(&delta)
		size, sizeErr := binary.ReadUvarint(&delta)
		if err := errors.Join(baseErr, sizeErr); err != nil {
			return fmt.Errorf("unpack a delta: %w", err)
		}
		if size > uint64(left) {
			return tooLarge(limit)
		}
		left -= int64(size)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %.4g MiB", ErrTooLarge, float64(limit)/(1<<20))
}
