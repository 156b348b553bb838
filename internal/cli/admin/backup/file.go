// Package backup copies a hub's state to an encrypted file, and from there to an empty cluster.
//
// Take collects the resources, Backup.Write and Read convert them to a file and back, and Backup.Restore
// creates them in stages.
package backup

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/content/text"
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

const maxKeyFile = 1 << 20

// Recipients returns what a backup is encrypted for: age public keys, given as text or in files, or
// else the passphrase in a file.
func Recipients(keys, files []string, passphraseFile string) ([]age.Recipient, error) {
	if passphraseFile != "" {
		recipient, err := fromPassphrase(passphraseFile, age.NewScryptRecipient)
		return []age.Recipient{recipient}, err
	}
	all, err := fromFiles(files, parseRecipients)
	if err != nil || len(keys) == 0 {
		return all, err
	}
	given, err := parseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	return slices.Concat(all, given), err
}

// Identities returns what opens a backup: the age private keys in files, or else the passphrase in a file.
func Identities(files []string, passphraseFile string) ([]age.Identity, error) {
	if passphraseFile != "" {
		identity, err := fromPassphrase(passphraseFile, age.NewScryptIdentity)
		return []age.Identity{identity}, err
	}
	return fromFiles(files, age.ParseIdentities)
}

// parseRecipients keeps its input out of the error, since a private key is an easy thing to give by mistake.
func parseRecipients(r io.Reader) ([]age.Recipient, error) {
	recipients, err := age.ParseRecipients(r)
	if err != nil {
		return nil, errors.New(`each recipient must be an age public key, which starts with "age1"`)
	}
	return recipients, nil
}

func fromFiles[T any](files []string, parse func(io.Reader) ([]T, error)) (all []T, _ error) {
	for _, file := range files {
		content, err := readKeyFile(file)
		if err != nil {
			return nil, err
		}
		keys, err := parse(strings.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

func fromPassphrase[T any](file string, derive func(string) (*T, error)) (*T, error) {
	content, err := readKeyFile(file)
	if err != nil {
		return nil, err
	}
	key, err := derive(strings.TrimRight(content, "\r\n"))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return key, nil
}

func readKeyFile(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxKeyFile+1))
	if len(data) > maxKeyFile {
		return "", fmt.Errorf("%s is over %d MiB, which is too large for a file of keys", file, maxKeyFile>>20)
	}
	// A passphrase may be any bytes, so a file that is not text is used as it is.
	if decoded, err := text.Decode(data); err == nil {
		data = decoded
	}
	return string(data), err
}
