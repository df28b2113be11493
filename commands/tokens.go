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

// EnsureAdmin returns secret if it is the live token named admin. Otherwise it
// replaces that token, and calls keep with the new secret before it takes effect.
func (s *Service) EnsureAdmin(ctx context.Context, secret string, keep func(secret string) error) (string, error) {
	const name = "admin"
	state, err := s.tokens.load(ctx, access.Stream)
	if token, ok := state.Authenticate(secret); err != nil || ok && token.Name == name {
		return secret, err
	}
	secret = tokenPrefix + s.sign("token", rand.Text())
	if err := keep(secret); err != nil {
		return "", err
	}
	return secret, s.changeTokens(ctx, request{actor: event.System}, func(state *access.State) (events, error) {
		return state.Replace(name, access.Admin, secret), nil
	})
}

func (s *Service) changeTokens(ctx context.Context, r request, decide func(*access.State) (events, error)) error {
	_, err := s.tokens.do(ctx, access.Stream, r, func(state access.State, m event.Meta) (access.State, events, error) {
		facts, err := decide(&state)
		return event.Fold(state, m, facts), facts, err
	})
	return err
}
