package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/axle-hub/axle/internal/content/text"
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
