package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/roskva/roskva/internal/config"
	"github.com/roskva/roskva/internal/wire"
)

const (
	// callTimeout bounds a call to the JWKS URL or the authorize URL.
	callTimeout = 5 * time.Second
	// A token with an unknown key id has the JWKS fetched again, but not more often than this.
	unknownKeyInterval = 5 * time.Second
	jwksInterval       = 10 * time.Minute
)

var errNoKeys = errors.New("the keys at jwt.jwks_url could not be fetched yet")

// tokens verifies JWTs.
type tokens struct {
	cfg        config.JWT
	parser     *jwt.Parser
	secrets    func() []string
	jwks       keyfunc.Keyfunc // nil without a JWKS URL
	templates  map[Verb][]template
	authorizer *authorizer // nil without an authorize URL
}

func newTokens(ctx context.Context, cfg config.JWT, secrets func() []string, log *slog.Logger) (_ *tokens, err error) {
	t := &tokens{cfg: cfg, secrets: secrets, templates: map[Verb][]template{}, authorizer: newAuthorizer(cfg.AuthorizeURL, log)}
	t.parser = jwt.NewParser(jwt.WithValidMethods([]string{"HS256", "RS256", "ES256"}), jwt.WithExpirationRequired(), jwt.WithJSONNumber())
	for verb, texts := range map[Verb][]string{Watch: cfg.Grants.Watch, Read: cfg.Grants.Read, Write: cfg.Grants.Write} {
		for _, text := range texts {
			parsed, err := parseTemplate(text)
			if err != nil {
				return nil, fmt.Errorf("config: jwt.grants.%s: %q: %w", verb, text, err)
			}
			t.templates[verb] = append(t.templates[verb], parsed)
		}
	}
	if cfg.JWKSURL != "" {
		t.jwks, err = keyfunc.NewDefaultOverrideCtx(ctx, []string{cfg.JWKSURL}, keyfunc.Override{
			HTTPTimeout: callTimeout, RateLimitWaitMax: callTimeout, RefreshInterval: jwksInterval,
			RefreshUnknownKID: rate.NewLimiter(rate.Every(unknownKeyInterval), 1),
			RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
				return func(_ context.Context, err error) { log.Warn("cannot fetch jwt.jwks_url", "error", withoutURL(err)) }
			},
		})
	}
	return t, err
}

func (t *tokens) verify(ctx context.Context, credential string) (Identity, error) {
	claims := jwt.MapClaims{}
	var signer string
	token, err := t.parser.ParseWithClaims(credential, claims, func(token *jwt.Token) (_ any, err error) {
		// The algorithm picks the keys, so that a public key is never taken for a secret.
		if token.Method != jwt.SigningMethodHS256 {
			return t.providersKey(ctx, token)
		}
		signer, err = t.signer(token)
		return []byte(signer), err
	})
	if err == nil && token.Method != jwt.SigningMethodHS256 {
		err = t.checkProvider(claims)
	}
	if errors.Is(err, errNoKeys) {
		return nil, wire.Unavailablef("%v", errNoKeys)
	} else if err != nil {
		return nil, unauthorized("the JWT is refused: %v", err)
	}
	subjects := claimValues(claims["sub"])
	if len(subjects) != 1 || subjects[0] == "" {
		return nil, unauthorized("the JWT is refused: it needs a sub claim that names the user")
	}
	expires, _ := claims.GetExpirationTime() // The parser has checked it.
	u := &user{name: subjects[0], expires: expires.Time, credential: credential, signer: signer, tokens: t, grants: map[Verb]*grants{}}
	for _, verb := range []Verb{Watch, Read, Write} {
		u.grants[verb] = newGrants(claimValues(claims[string(verb)]), t.templates[verb], claims)
	}
	return u, nil
}

// signer returns the secret that has signed an HS256 token. The parser would not tell which of several it was.
func (t *tokens) signer(token *jwt.Token) (string, error) {
	secrets := t.secrets()
	if len(secrets) == 0 {
		return "", errors.New("this node has no jwt.secrets")
	}
	signed := token.Raw[:strings.LastIndexByte(token.Raw, '.')]
	for _, secret := range secrets[1:] {
		if token.Method.Verify(signed, token.Signature, []byte(secret)) == nil {
			return secret, nil
		}
	}
	return secrets[0], nil // The parser checks it.
}

func (t *tokens) providersKey(ctx context.Context, token *jwt.Token) (any, error) {
	if t.jwks == nil {
		return nil, errors.New("this node has no jwt.jwks_url")
	}
	key, err := t.jwks.KeyfuncCtx(ctx)(token)
	if err == nil {
		return key, nil
	}
	if all, _ := t.jwks.Storage().KeyReadAll(ctx); len(all) == 0 {
		return nil, errNoKeys
	}
	return nil, errors.New("jwt.jwks_url has no key with its kid and alg")
}

// checkProvider makes sure that a token signed with a provider's key was meant for this application.
func (t *tokens) checkProvider(claims jwt.MapClaims) error {
	// Auth0's issuer ends in a slash and Cognito's does not, and people copy either both ways.
	if issuer, _ := claims.GetIssuer(); strings.TrimSuffix(issuer, "/") != strings.TrimSuffix(t.cfg.Issuer, "/") {
		return fmt.Errorf("its iss is %q, which is not jwt.issuer", issuer)
	}
	audience, named := claims["aud"]
	if !named {
		audience = claims["client_id"] // That is where Cognito's access tokens have it.
	}
	if !slices.Contains(claimValues(audience), t.cfg.Audience) {
		return fmt.Errorf("its audience is %q, which does not have jwt.audience", claimValues(audience))
	}
	return nil
}

// user holds a JWT.
type user struct {
	name       string
	expires    time.Time
	credential string
	signer     string // the HS256 secret, or ""
	grants     map[Verb]*grants
	tokens     *tokens
}

func (u *user) Subject() string    { return "user:" + u.name }
func (u *user) Account() string    { return u.Subject() }
func (u *user) Expires() time.Time { return u.expires }

func (u *user) May(right config.Right) bool { return right == config.HoldSessions }

func (u *user) Withdrawn() *wire.Problem {
	if u.signer == "" || slices.Contains(u.tokens.secrets(), u.signer) {
		return nil
	}
	return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthorized, "the secret that signed the JWT has been removed; connect again with a fresh one")
}

func (u *user) Refused(ctx context.Context, verb Verb, ids []string) ([]string, error) {
	barred, rest := sift(u.grants, verb, ids)
	if u.tokens.authorizer == nil {
		return append(barred, rest...), nil
	}
	rest, err := u.tokens.authorizer.refused(ctx, u, verb, rest)
	return append(barred, rest...), err
}
