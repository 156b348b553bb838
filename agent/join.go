package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/content/text"
)

// errNoToken means that trying the same token file again cannot help.
var errNoToken = errors.New("joining takes a fresh token from `axle spoke token`")

// join trades the token for a new identity, unless the agent has joined with it or the hub has refused it.
func (a *Agent) join(ctx context.Context) error {
	token, err := readToken(a.config.TokenFile)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoToken, err)
	}
	if id := a.identity.Load(); token.Hash() == a.refusedToken || id != nil && token.Hash() == id.TokenHash {
		return errNoToken
	}
	key, err := a.identities.JoinKey(ctx)
	if err != nil {
		return fmt.Errorf("store a key to join with: %w", err)
	}

	var issued *agentv1.Certificate
	err = a.call(token.CA, nil, func(gateway agentv1.GatewayClient) (err error) {
		ctx, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		issued, err = gateway.Join(ctx, &agentv1.JoinRequest{Token: token.Text(), Csr: key.CSR})
		return err
	})
	if status.Code(err) == codes.Unauthenticated {
		a.refusedToken = token.Hash()
		return fmt.Errorf("the hub refused the token: %s; %w", status.Convert(err).Message(), errNoToken)
	}
	if err != nil {
		return fmt.Errorf("join: %w", err)
	}

	id, err := a.identities.Save(ctx, token.Spoke, token.Hash(), key, issued)
	if err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	a.setIdentity(id)
	a.config.Log.Info("Joined the hub", "spoke", id.Spoke, "expires", id.Expires())
	return nil
}

func readToken(path string) (agentv1.Token, error) {
	if path == "" {
		return agentv1.Token{}, errors.New("--token-file is not set")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return agentv1.Token{}, err
	}
	data, _ = text.Decode(data) // What is not text is not a token either, and ParseToken says so.
	token, err := agentv1.ParseToken(strings.Trim(string(data), " \t\r\n"))
	if err != nil {
		return agentv1.Token{}, fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}
