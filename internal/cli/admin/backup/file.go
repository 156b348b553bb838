package backup

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	formatName    = "axle-backup"
	formatVersion = 1
	// maxBytes bounds the JSON, which is held in memory.
	maxBytes = 1 << 30
)

var errTooLarge = fmt.Errorf("a backup holds at most %d MiB of JSON", maxBytes>>20)

// A Backup is a hub's state.
type Backup struct {
	Created time.Time
	// Namespace is the hub's, where its keys are.
	Namespace string
	Resources []*unstructured.Unstructured
}

// A header is the first line of the file's JSON. Each further line is a resource. It is a stored format.
type header struct {
	Format    string    `json:"format"`
	Version   int       `json:"version"`
	Created   time.Time `json:"created"`
	Namespace string    `json:"namespace"`
	Resources int       `json:"resources"`
}

// Write writes the backup as lines of JSON, compressed with gzip and then encrypted with age.
func (b *Backup) Write(w io.Writer, recipients ...age.Recipient) error {
	encrypted, err := age.Encrypt(w, recipients...)
	if err != nil {
		return fmt.Errorf("encrypt the backup: %w", err)
	}
	compressed := gzip.NewWriter(encrypted)
	lines := []any{header{formatName, formatVersion, b.Created, b.Namespace, len(b.Resources)}}
	for _, u := range b.Resources {
		lines = append(lines, u.Object)
	}
	size := 0
	for _, value := range lines {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if size += len(line) + 1; size > maxBytes {
			return errTooLarge
		}
		if _, err := compressed.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return errors.Join(compressed.Close(), encrypted.Close())
}

// Read reads a file to its end, so that a damaged one is refused before any of it is used.
func Read(r io.Reader, identities ...age.Identity) (*Backup, error) {
	decrypted, err := age.Decrypt(r, identities...)
	if err != nil {
		return nil, fmt.Errorf("decrypt the backup: %w", err)
	}
	plain, err := gzip.NewReader(decrypted)
	if err != nil {
		return nil, fmt.Errorf("the file is damaged, or is not an Axle backup: %w", err)
	}
	return decode(plain, maxBytes)
}

func decode(r io.Reader, limit int64) (*Backup, error) {
	limited := &io.LimitedReader{R: r, N: limit + 1}
	lines := json.NewDecoder(limited)
	var h header
	if err := lines.Decode(&h); err != nil || h.Format != formatName {
		return nil, errors.New("the file is damaged, or is not an Axle backup")
	}
	if h.Version != formatVersion {
		return nil, fmt.Errorf("the backup is in format %d, and this axle reads format %d: use the release that wrote it, or a later one", h.Version, formatVersion)
	}
	b := &Backup{Created: h.Created, Namespace: h.Namespace}
	for {
		u := &unstructured.Unstructured{}
		switch err := lines.Decode(u); {
		case limited.N == 0:
			return nil, errTooLarge
		case errors.Is(err, io.EOF) && len(b.Resources) == h.Resources:
			return b, nil
		case err != nil:
			// The error may quote the line, which may be a Secret.
			return nil, fmt.Errorf("the backup is damaged after %d of its %d resources", len(b.Resources), h.Resources)
		}
		b.Resources = append(b.Resources, u)
	}
}
