// Package store keeps a pull agent's desired state in Secrets on its spoke.
//
// One Secret, the head, holds the entries that changed last and names the pages that hold the rest.
// Pages are written before the head and never changed, so the head's update is the one commit
// point, and a small spoke pays one write for any batch of changes. A change to an entry in a page
// moves that page's entries back to the head, so no old secret value stays behind.
package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/agent/internal/secrets"
	"github.com/axle-hub/axle/internal/converge"
)

// Store is the desired state of one spoke. Changes are made in memory and last once Flush has
// succeeded. It is not safe for concurrent use.
type Store struct {
	secrets secrets.Client

	spoke   string
	cluster string
	entries map[string]*entry
	// head is the head as last read or written. It has no resource version if there is none.
	head  *secrets.Secret
	dirty bool
	// written lists the page Secrets that may exist, whether or not the head names them.
	written sets.Set[string]
}

type entry struct {
	converge.Desired
	size int
	// page is nil for an entry in the head.
	page *page
}

type page struct {
	parts   []string
	entries []*entry
}

// Load reads the store. What is damaged or missing is logged and left out: the hub sends it again,
// and until then its resources are only left alone.
func Load(ctx context.Context, client secrets.Client, log logr.Logger) (*Store, error) {
	head, err := client.Get(ctx, headName)
	if err != nil {
		return nil, err
	}
	s := &Store{secrets: client, entries: map[string]*entry{}, head: head, written: sets.New[string]()}
	if head.ResourceVersion == "" {
		return s, nil
	}
	existing, err := client.Names(ctx, pageLabel)
	if err != nil {
		return nil, err
	}
	s.written.Insert(existing...)

	doc, err := decode(head.Data[dataKey])
	if err != nil {
		log.Error(err, "The stored desired state is damaged or from a newer agent; waiting for the hub's", "secret", headName)
	}
	s.spoke, s.cluster = doc.Spoke, doc.Cluster
	for _, d := range doc.Entries {
		s.entries[d.Name] = newEntry(d)
	}
	for _, parts := range doc.Pages {
		if err := s.loadPage(ctx, parts, log); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Store) loadPage(ctx context.Context, parts []string, log logr.Logger) error {
	var data []byte
	for _, name := range parts {
		secret, err := s.secrets.Get(ctx, name)
		if err != nil {
			return err
		}
		data = append(data, secret.Data[dataKey]...)
	}
	doc, err := decode(data)
	if err != nil {
		log.Error(err, "A part of the stored desired state is damaged or missing; waiting for the hub's", "secrets", parts)
		return nil
	}
	p := &page{parts: parts}
	for _, d := range doc.Entries {
		e := newEntry(d)
		e.page, p.entries, s.entries[d.Name] = p, append(p.entries, e), e
	}
	return nil
}

// Spoke returns whose desired state this is.
func (s *Store) Spoke() string { return s.spoke }

// Cluster returns the UID of kube-system in the cluster that the state is for, if that was known. A
// restore of the spoke's Secrets may have brought the store to another.
func (s *Store) Cluster() string { return s.cluster }

// SetCluster is stored with the next change.
func (s *Store) SetCluster(id string) { s.cluster = id }

// All returns the entries by name.
func (s *Store) All() []converge.Desired {
	all := make([]converge.Desired, 0, len(s.entries))
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		all = append(all, s.entries[name].Desired)
	}
	return all
}

// Put adds or replaces an entry.
func (s *Store) Put(d converge.Desired) {
	s.Delete(d.Name)
	s.entries[d.Name], s.dirty = newEntry(d), true
}

// Delete removes an entry.
func (s *Store) Delete(name string) {
	e := s.entries[name]
	if e == nil {
		return
	}
	if e.page != nil {
		for _, neighbour := range e.page.entries {
			neighbour.page = nil
		}
	}
	delete(s.entries, name)
	s.dirty = true
}

// Reset empties the store and gives it to a spoke.
func (s *Store) Reset(spoke string) {
	s.spoke, s.dirty = spoke, s.dirty || s.head.ResourceVersion != ""
	clear(s.entries)
}

func newEntry(d converge.Desired) *entry {
	rest := d
	rest.Manifest = nil
	data, _ := json.Marshal(rest) // only the manifest could fail to encode
	return &entry{Desired: d, size: len(data) + len(d.Manifest)}
}

// The stored format. Another version gets another data key.
const (
	headName  = "axle-agent-store"
	pageLabel = "agent.axle.dev/store-page"
	dataKey   = "v1.json.gz"
)

// document is the content of the head or of a page, as gzipped JSON.
type document struct {
	// Spoke, Cluster and Pages are the head's. Each page is the list of Secrets that it was cut into.
	Spoke   string             `json:"spoke,omitempty"`
	Cluster string             `json:"cluster,omitempty"`
	Pages   [][]string         `json:"pages,omitempty"`
	Entries []converge.Desired `json:"entries,omitempty"`
}

// compressors are reused, since each takes a megabyte. The head is written for every batch of
// changes, so speed counts for more than size.
var compressors = sync.Pool{New: func() any {
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return zip
}}

func (d document) encode() ([]byte, error) {
	var out bytes.Buffer
	zip := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zip)
	zip.Reset(&out)
	encoder := json.NewEncoder(zip)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(d); err != nil {
		return nil, fmt.Errorf("encode the desired state: %w", err)
	}
	if err := zip.Close(); err != nil {
		return nil, fmt.Errorf("compress the desired state: %w", err)
	}
	return out.Bytes(), nil
}

func decode(data []byte) (document, error) {
	var d document
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return d, err
	}
	var plain bytes.Buffer
	if _, err := plain.ReadFrom(zip); err != nil { // to the end, where the checksum is
		return d, err
	}
	if err := json.Unmarshal(plain.Bytes(), &d); err != nil {
		return document{}, err
	}
	return d, nil
}
