// Package enrolment records which agent may speak for a spoke, and which tokens may change that. Each
// spoke has one record, so a join or a revocation is one atomic write.
//
// Record holds the rules, and Store keeps records as Secrets. The commands call IssueToken and Revoke.
package enrolment

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	maxTokens  = 16
	maxRevoked = 16
	// enrolmentLength is how much of its token's hash identifies an enrolment.
	enrolmentLength = 32
)

// Why a token or an agent is refused.
var (
	ErrUnknownToken = errors.New("the token is unknown, used or expired")
	ErrUsedToken    = errors.New("the token has been used")
	ErrExpiredToken = errors.New("the token has expired")
	ErrUnknownAgent = errors.New("the hub has no record of this agent")
	ErrRevoked      = errors.New("the agent is revoked: its spoke was removed, or another agent has joined for it")
)

// Record is a spoke's entry. Its JSON is a stored format. It holds hashes only.
type Record struct {
	Spoke string `json:"spoke"`
	// Tokens have not been used yet.
	Tokens []Token `json:"tokens,omitempty"`
	// Agent is the latest join, unless that is revoked.
	Agent *Enrolment `json:"agent,omitempty"`
	// Revoked lists the latest enrolments that have ended. Older ones are refused as unknown.
	Revoked []string `json:"revoked,omitempty"`

	// uid is that of the Secret that the record was read from.
	uid types.UID
}

// Token is what the hub keeps of a join token.
type Token struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// An Enrolment is one agent's right to speak for a spoke, from its join until it is revoked.
type Enrolment struct {
	ID    string `json:"id"`
	Token Token  `json:"token"`
	// Key is the hash of the public key that joined.
	Key string `json:"key"`
	// Expires is about when the agent's latest certificate ends.
	Expires time.Time `json:"expires,omitzero"`
	// ProviderConfigUID is the spoke that the agent serves. It counts only while RecordUID is the UID of
	// the record's Secret. So a restore, which changes both UIDs, is not taken for a removal of the spoke.
	ProviderConfigUID types.UID `json:"providerConfigUID,omitempty"`
	RecordUID         types.UID `json:"recordUID,omitempty"`
}

// addToken adds a token, and drops the expired ones and, past the limit, the oldest.
func (r *Record) addToken(token Token, now time.Time) {
	r.Tokens = slices.DeleteFunc(r.Tokens, func(t Token) bool { return !now.Before(t.Expires) })
	r.Tokens = last(append(r.Tokens, token), maxTokens)
}

// Redeem spends a token on a key, which revokes any earlier agent. Until the token expires it can
// be redeemed again with the same key, to no further effect.
func (r *Record) Redeem(hash, key string, now time.Time) error {
	if r.Agent != nil && r.Agent.Token.Hash == hash {
		if r.Agent.Key != key || !now.Before(r.Agent.Token.Expires) {
			return ErrUsedToken
		}
		return nil
	}
	i := slices.IndexFunc(r.Tokens, func(t Token) bool { return t.Hash == hash })
	if i < 0 {
		return ErrUnknownToken
	}
	if !now.Before(r.Tokens[i].Expires) {
		return ErrExpiredToken
	}
	r.revokeAgent()
	r.Agent = &Enrolment{ID: hash[:enrolmentLength], Token: r.Tokens[i], Key: key}
	r.Tokens = slices.Delete(r.Tokens, i, i+1)
	return nil
}

// revokeAll ends the enrolment and voids the tokens.
func (r *Record) revokeAll() {
	r.revokeAgent()
	r.Tokens = nil
}

// Sync binds the agent to the spoke's ProviderConfig, whose UID is empty if there is none, and
// revokes it if the one that it was bound to is gone.
func (r *Record) Sync(providerConfig types.UID) {
	switch {
	case r.InSync(providerConfig):
	case r.Agent.RecordUID == r.uid:
		r.revokeAgent()
	default:
		r.Agent.ProviderConfigUID, r.Agent.RecordUID = providerConfig, r.uid
	}
}

// InSync reports whether Sync would change nothing.
func (r *Record) InSync(providerConfig types.UID) bool {
	if r.Agent == nil {
		return true
	}
	if r.Agent.RecordUID == r.uid {
		return r.Agent.ProviderConfigUID == providerConfig
	}
	return providerConfig == ""
}

// Authorize returns ErrRevoked or ErrUnknownAgent unless the enrolment is the current one.
func (r *Record) Authorize(enrolment string) error {
	switch {
	case r.Agent != nil && r.Agent.ID == enrolment:
		return nil
	case slices.Contains(r.Revoked, enrolment):
		return ErrRevoked
	}
	return ErrUnknownAgent
}

func (r *Record) revokeAgent() {
	if r.Agent != nil {
		r.Revoked = last(append(r.Revoked, r.Agent.ID), maxRevoked)
		r.Agent = nil
	}
}

func last[T any](s []T, n int) []T { return s[max(0, len(s)-n):] }
