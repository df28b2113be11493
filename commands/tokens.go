package commands

import (
	"context"
	"crypto/rand"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/event"
)

const tokenPrefix = "tlk_"

// CreateToken returns the secret of a new token. The log keeps only its hash,
// so the secret is derived from the request: a repeat gets the same one.
func (s *Service) CreateToken(ctx context.Context, c Caller, name string, role access.Role) (string, error) {
	seed := c.Key
	if seed == "" {
		seed = rand.Text()
	}
	secret := tokenPrefix + s.sign("token", c.Name, name, seed)
	return secret, s.changeTokens(ctx, s.request(c, "create", name, string(role)), func(state *access.State) (events, error) {
		return state.Create(name, role, secret)
	})
}

// RevokeToken ends a token. Executions that run under it pause before their next turn.
func (s *Service) RevokeToken(ctx context.Context, c Caller, name string) error {
	return s.changeTokens(ctx, s.request(c, "revoke", name), func(state *access.State) (events, error) {
		return state.Revoke(name)
	})
}

// Tokens lists the live tokens.
func (s *Service) Tokens(ctx context.Context) ([]access.Token, error) {
	state, err := s.tokens.load(ctx, access.Stream)
	return state.Tokens(), err
}

// EnsureAdmin returns the secret of the live token named admin. If that is not
// known, an embedded log gets a new one, and the nodes of a shared one derive the same.
func (s *Service) EnsureAdmin(ctx context.Context, known string) (secret string, err error) {
	const name = "admin"
	derive := func(salt string) string { return tokenPrefix + s.sign("admin", salt) }
	err = s.changeTokens(ctx, request{actor: event.System}, func(state *access.State) (events, error) {
		if token, ok := state.Authenticate(known); ok && token.Name == name {
			secret = known
			return nil, nil
		}
		if token, _ := state.Named(name); token.Salt != "" && s.Node != "" {
			secret = derive(token.Salt)
			return nil, nil
		}
		salt := rand.Text()
		secret = derive(salt)
		return state.Replace(name, access.Admin, secret, salt), nil
	})
	return secret, err
}

func (s *Service) changeTokens(ctx context.Context, r request, decide func(*access.State) (events, error)) error {
	_, err := s.tokens.record(ctx, access.Stream, r, func(state *access.State, _ event.Meta) (events, error) { return decide(state) })
	return err
}
