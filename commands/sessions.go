package commands

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/fault"
)

// A pass stands for a token, for one purpose and until a time. It is a signature, and dies with the token.
type pass struct {
	token access.Token
	nonce string
	until time.Time
}

// The purposes of a pass, which are its prefixes. The API takes neither.
const (
	linkPass    = "tll_"
	sessionPass = "tls_"
)

const (
	linkLife    = 10 * time.Minute
	sessionLife = 14 * 24 * time.Hour
)

func (s *Service) writePass(purpose string, p pass) string {
	claims := fmt.Sprintf("%d.%s.%s", p.until.Unix(), p.nonce, p.token.Name)
	return purpose + s.sign(purpose, claims, p.token.Fingerprint()) + "." + claims
}

// readPass leaves the time to its caller.
func (s *Service) readPass(purpose, text string, tokens *access.State) (p pass, ok bool) {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) < 4 {
		return p, false
	}
	seconds, _ := strconv.ParseInt(parts[1], 10, 64) // else the signature is another
	p.nonce, p.until = parts[2], time.Unix(seconds, 0).UTC()
	p.token, ok = tokens.Named(parts[3])
	return p, ok && hmac.Equal([]byte(text), []byte(s.writePass(purpose, p)))
}

// A Session is a person who is signed in to the console.
type Session struct {
	Principal
	// Cookie lets a browser read. A write also needs Key.
	Cookie, Key string
	Until       time.Time
}

func (s *Service) session(p pass) Session {
	cookie := s.writePass(sessionPass, p)
	return Session{Principal{Holder: p.token.Holder, Role: p.token.Role}, cookie, s.sign("session key", cookie), p.until}
}

func (s *Service) newSession(t access.Token) Session {
	return s.session(pass{t, rand.Text(), s.Now().Add(sessionLife)})
}

// NewLink returns the secret of a link that signs the holder in once.
func (s *Service) NewLink(ctx context.Context, h access.Holder) (secret string, until time.Time, err error) {
	state, err := s.tokens.load(ctx, access.Stream)
	if err != nil {
		return "", until, err
	} else if state.Revoked(h) {
		return "", until, errUnknownToken
	}
	token, _ := state.Named(h.Name)
	until = s.Now().Add(linkLife).Truncate(time.Second)
	return s.writePass(linkPass, pass{token, rand.Text()[:12], until}), until, nil
}

// SignInByLink uses up a link.
func (s *Service) SignInByLink(ctx context.Context, secret string) (Session, error) {
	state, err := s.tokens.load(ctx, access.Stream)
	if err != nil {
		return Session{}, err
	}
	link, ok := s.readPass(linkPass, secret, state)
	if !ok {
		return Session{}, fault.New(fault.Unauthenticated, "the link is not whole, or its token is revoked; `turnlog console` prints a new one")
	}
	return s.newSession(link.token), s.changeTokens(ctx, request{actor: link.token.Name}, func(state *access.State) (events, error) {
		return state.UseLink(access.LinkUsed{Name: link.token.Name, Link: link.nonce, Until: link.until}, s.Now())
	})
}

// SignIn starts a session for a token's secret.
func (s *Service) SignIn(ctx context.Context, secret string) (Session, error) {
	state, err := s.tokens.load(ctx, access.Stream)
	if err != nil {
		return Session{}, err
	} else if token, ok := state.Authenticate(secret); ok {
		return s.newSession(token), nil
	}
	return Session{}, errUnknownToken
}

// Session returns the session that a cookie holds.
func (s *Service) Session(ctx context.Context, cookie string) (Session, error) {
	state, err := s.tokens.load(ctx, access.Stream)
	if err != nil {
		return Session{}, err
	} else if p, ok := s.readPass(sessionPass, cookie, state); ok && state.Passes(p.nonce, p.until, s.Now()) {
		return s.session(p), nil
	}
	return Session{}, fault.New(fault.Unauthenticated, "you are not signed in")
}

// SignOut ends the session that a cookie holds, if it holds one.
func (s *Service) SignOut(ctx context.Context, cookie string) error {
	state, err := s.tokens.load(ctx, access.Stream)
	if err != nil {
		return err
	}
	p, ok := s.readPass(sessionPass, cookie, state)
	if !ok {
		return nil
	}
	return s.changeTokens(ctx, request{actor: p.token.Name}, func(state *access.State) (events, error) {
		return state.SignOut(access.SignedOut{Name: p.token.Name, Session: p.nonce, Until: p.until}, s.Now()), nil
	})
}
