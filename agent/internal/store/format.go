package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/axle-hub/axle/internal/converge"
)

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
