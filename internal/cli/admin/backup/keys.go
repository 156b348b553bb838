package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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
		text, err := readText(file)
		if err != nil {
			return nil, err
		}
		keys, err := parse(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

func fromPassphrase[T any](file string, derive func(string) (*T, error)) (*T, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	key, err := derive(strings.TrimRight(text, "\r\n"))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return key, nil
}

// readText follows a byte order mark, and leaves a file without one as it is.
func readText(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxKeyFile+1))
	if len(text) > maxKeyFile {
		return "", fmt.Errorf("%s is over %d MiB, which is too large for a file of keys", file, maxKeyFile>>20)
	}
	return string(text), err
}
