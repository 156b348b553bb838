package agentv1

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
)

const tokenPrefix = "axle1"

var tokenPattern = regexp.MustCompile(`^` + tokenPrefix + `\.([0-9a-f]{64})\.([0-9a-f]{64})\.([-.0-9a-z]{1,253})$`)

// Token lets one agent join, once, for one spoke. Its text is axle1.PIN.SECRET.SPOKE.
type Token struct {
	CA     Pin
	Spoke  string
	secret [32]byte
}

// NewToken returns a token with a random secret.
func NewToken(ca Pin, spoke string) Token {
	t := Token{CA: ca, Spoke: spoke}
	_, _ = rand.Read(t.secret[:]) // documented never to fail
	return t
}

// ParseToken reads what Text wrote. Its error never quotes the input.
func ParseToken(text string) (Token, error) {
	parts := tokenPattern.FindStringSubmatch(text)
	if parts == nil {
		return Token{}, errors.New("not a join token: want the one line that `axle spoke token` prints")
	}
	t := Token{Spoke: parts[3]}
	_, caErr := hex.Decode(t.CA[:], []byte(parts[1]))
	_, secretErr := hex.Decode(t.secret[:], []byte(parts[2]))
	return t, errors.Join(caErr, secretErr)
}

// Text returns the token as an agent takes it, secret included.
func (t Token) Text() string {
	return strings.Join([]string{tokenPrefix, t.CA.String(), hex.EncodeToString(t.secret[:]), t.Spoke}, ".")
}

// Hash identifies the token without giving it away.
func (t Token) Hash() string {
	sum := sha256.Sum256([]byte(t.Text()))
	return hex.EncodeToString(sum[:])
}

// String keeps the secret out of logs.
func (t Token) String() string { return "join token for spoke " + t.Spoke }
