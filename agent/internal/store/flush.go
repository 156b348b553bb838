package store

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/agent/internal/secrets"
)

const (
	// pageBytes bounds the head's entries, before compression, and so what a small change rewrites.
	pageBytes = 256 << 10
	// partBytes is what one Secret takes of a page. The API server allows 1 MiB.
	partBytes = 512 << 10
)

// Flush commits the changes. After an error or a crash the spoke holds either the old state or the
// new, and Flush can be called again.
func (s *Store) Flush(ctx context.Context) error {
	if !s.dirty {
		return nil
	}
	err := s.commit(ctx)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		// A reply was lost, or somebody changed the store. Its pages cannot be relied on either.
		if err = s.reloadHead(ctx); err == nil {
			err = s.commit(ctx)
		}
	}
	s.dirty = err != nil
	return err
}

// Prune deletes the Secrets that the last commit left behind, and the head once the store is empty.
func (s *Store) Prune(ctx context.Context) error {
	if s.dirty {
		return nil
	}
	used := slices.Concat(s.pages()...)
	for name := range s.written.Clone().Delete(used...) {
		if err := s.secrets.Delete(ctx, name); err != nil {
			return err
		}
		delete(s.written, name)
	}
	if len(s.entries) > 0 || s.head.ResourceVersion == "" {
		return nil
	}
	if err := s.secrets.Delete(ctx, headName); err != nil {
		return err
	}
	s.head = &secrets.Secret{ObjectMeta: metav1.ObjectMeta{Name: headName}}
	return nil
}

func (s *Store) commit(ctx context.Context) error {
	var unpaged []*entry
	size := 0
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		e := s.entries[name]
		if e.page != nil {
			continue
		}
		if unpaged, size = append(unpaged, e), size+e.size; size >= pageBytes {
			if err := s.writePage(ctx, unpaged); err != nil {
				return err
			}
			unpaged, size = nil, 0
		}
	}
	return s.writeHead(ctx, withEntries(document{Spoke: s.spoke, Cluster: s.cluster, Pages: s.pages()}, unpaged))
}

func (s *Store) writeHead(ctx context.Context, doc document) error {
	data, err := doc.encode()
	if err != nil {
		return err
	}
	s.head.Data = map[string][]byte{dataKey: data}
	return s.secrets.Put(ctx, s.head)
}

func (s *Store) writePage(ctx context.Context, entries []*entry) error {
	// Pages are looked for only where there is a head, so a crash must not leave them without one.
	if s.head.ResourceVersion == "" {
		if err := s.writeHead(ctx, document{Spoke: s.spoke}); err != nil {
			return err
		}
	}
	data, err := withEntries(document{}, entries).encode()
	if err != nil {
		return err
	}
	p := &page{entries: entries}
	for part := range slices.Chunk(data, partBytes) {
		name := headName + "-" + strings.ToLower(rand.Text()[:12])
		p.parts = append(p.parts, name)
		s.written.Insert(name)
		err := s.secrets.Put(ctx, &secrets.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{pageLabel: "true"}},
			Data:       map[string][]byte{dataKey: part},
		})
		if err != nil {
			s.deletePage(ctx, p)
			return err
		}
	}
	for _, e := range entries {
		e.page = p
	}
	return nil
}

// deletePage deletes a page that was written in part, so that retries do not use up a quota. What it
// cannot delete is left to Prune.
func (s *Store) deletePage(ctx context.Context, p *page) {
	for _, name := range p.parts {
		if s.secrets.Delete(ctx, name) == nil {
			delete(s.written, name)
		}
	}
}

func (s *Store) reloadHead(ctx context.Context) error {
	head, err := s.secrets.Get(ctx, headName)
	if err != nil {
		return err
	}
	s.head = head
	for _, e := range s.entries {
		e.page = nil
	}
	return nil
}

func (s *Store) pages() [][]string {
	var pages [][]string
	for _, e := range s.entries {
		if e.page != nil && e.page.entries[0] == e {
			pages = append(pages, e.page.parts)
		}
	}
	slices.SortFunc(pages, slices.Compare)
	return pages
}

func withEntries(doc document, entries []*entry) document {
	for _, e := range entries {
		doc.Entries = append(doc.Entries, e.Desired)
	}
	return doc
}
