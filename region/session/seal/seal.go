// Package seal makes and checks what a session's client holds: a signed token, and the state sealed with AES-GCM.
// Both are bound to a subject, which they do not contain.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
)

// The first byte of a token and of a seal. It says which of the two this is, and in what format.
const (
	tokenFormat = 0x01
	sealFormat  = 0x81
)

const (
	macBytes = 16
	// Overhead bounds what a token has, and what a seal has beside its state, before both are spelt in base64.
	Overhead = 256
)

// The reasons for which a token or a seal is refused.
var (
	ErrMalformed = errors.New("it is malformed")
	ErrFormat    = errors.New("it is of another kind, or from a newer release of Roskva")
	ErrForged    = errors.New("it was altered, is another user's, or was made with a key that is not in sessions.keys")
)

// Keys make tokens and seals with the first secret, and accept those of all.
type Keys struct{ keys []key }

type key struct{ sign, seal []byte }

// NewKeys needs at least one secret.
func NewKeys(secrets []string) Keys {
	var k Keys
	for _, secret := range secrets {
		k.keys = append(k.keys, key{sign: mac([]byte(secret), []byte("roskva session token")), seal: mac([]byte(secret), []byte("roskva session seal"))})
	}
	return k
}

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(sha256.New, key)
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

func (k key) signature(body []byte, subject string) []byte {
	// The body says where it ends, so no other body and subject give the same bytes.
	return mac(k.sign, body, []byte(subject))[:macBytes]
}

// cipher has a key for each session, so that random nonces do not wear out a key that seals for years.
func (k key) cipher(id []byte) cipher.AEAD {
	block, _ := aes.NewCipher(mac(k.seal, id))     // It fails only for a key of the wrong size.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for a cipher other than AES.
	return aead
}

// AppendToken appends the token of c, which is safe in a header, a cookie, a URL and JSON.
func (k Keys) AppendToken(to []byte, c Claims, subject string) []byte {
	body := c.Append(append(make([]byte, 0, Overhead), tokenFormat))
	return base64.RawURLEncoding.AppendEncode(to, append(body, k.keys[0].signature(body, subject)...))
}

// AppendSeal appends the seal of c and state, in the same alphabet.
func (k Keys) AppendSeal(to []byte, c Claims, state []byte, subject string) []byte {
	head := c.Append(append(make([]byte, 0, Overhead+len(state)), sealFormat))
	return base64.RawURLEncoding.AppendEncode(to, k.keys[0].cipher(c.ID[:]).Seal(head, nil, state, slices.Concat(head, []byte(subject))))
}

// Verify returns the claims of a token that was made for subject. It does not look at their expiry.
func (k Keys) Verify(token, subject string) (Claims, error) {
	if len(token) > base64.RawURLEncoding.EncodedLen(Overhead) {
		return Claims{}, ErrMalformed
	}
	c, body, signature, err := parse(token, tokenFormat)
	if err != nil {
		return Claims{}, err
	}
	for _, key := range k.keys {
		if hmac.Equal(signature, key.signature(body, subject)) {
			return c, nil
		}
	}
	return Claims{}, ErrForged
}

// Open is Verify for a seal, and also returns its state.
func (k Keys) Open(sealed, subject string) (Claims, []byte, error) {
	c, head, box, err := parse(sealed, sealFormat)
	if err != nil {
		return Claims{}, nil, err
	}
	for _, key := range k.keys {
		if state, err := key.cipher(c.ID[:]).Open(nil, nil, box, slices.Concat(head, []byte(subject))); err == nil {
			return c, state, nil
		}
	}
	return Claims{}, nil, ErrForged
}

// parse splits text into its format and claims, and the rest.
func parse(text string, format byte) (c Claims, head, rest []byte, err error) {
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(data) == 0 {
		return c, nil, nil, ErrMalformed
	}
	if data[0] != format {
		return c, nil, nil, ErrFormat
	}
	c, rest, err = CutClaims(data[1:])
	return c, data[:len(data)-len(rest)], rest, err
}
