package observer

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/roskva/roskva/internal/wire"
	"github.com/roskva/roskva/replication/observers"
)

const (
	// claimFormat starts every token.
	claimFormat = "c1."
	sumBytes    = 9
	// lifeAlphabet is that of rand.Text.
	lifeAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// claim is what a worker is given with a dirty object. Its sum finds damage, and a mix-up of observers. It is no signature:
// a worker could run wrongly for a real claim as well, so it is enough to hold the object against the worker's grants.
type claim struct {
	observers.Work
	Life  string `json:"life"`
	Round int64  `json:"round"`
	// Defined is the version of the observer's definition.
	Defined int64 `json:"defined"`
	Epoch   int64 `json:"epoch"`
	// IssuedMS is the database's clock, as versions have it.
	IssuedMS int64 `json:"issued"`
}

func sum(name string, body []byte) []byte {
	hash := sha256.Sum256(append([]byte(name+"/"), body...))
	return hash[:sumBytes]
}

func (c claim) token(name string) string {
	body, _ := json.Marshal(c) // It has no value that cannot be encoded.
	return claimFormat + base64.RawURLEncoding.EncodeToString(append(sum(name, body), body...))
}

func parseClaim(name, token string) (c claim, err error) {
	text, known := strings.CutPrefix(token, claimFormat)
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if !known || err != nil || len(data) < sumBytes || !bytes.Equal(data[:sumBytes], sum(name, data[sumBytes:])) || json.Unmarshal(data[sumBytes:], &c) != nil || !c.wellFormed() {
		return c, wire.BadRequestf("`claim` is none of observer %s; send one as POST /v1/observers/%[1]s/claim gave it", name)
	}
	return c, nil
}

// wellFormed keeps a claim that was made up from naming the acknowledgement of another object, or upsetting the database.
func (c claim) wellFormed() bool {
	isVersion := func(v int64) bool { return v >= 0 && v <= wire.MaxVersion }
	return len(c.Life) == lifeLength && strings.Trim(c.Life, lifeAlphabet) == "" && wire.CheckID(c.ID, math.MaxInt) == nil &&
		isVersion(c.Version) && isVersion(c.Ack) && isVersion(c.Round) &&
		c.Attempts >= 0 && c.Attempts < math.MaxInt32 && c.Trail.Depth >= 0 && c.Trail.Depth < math.MaxInt32 &&
		!slices.ContainsFunc(c.Trail.Path, func(s wire.Step) bool { return strings.ContainsRune(s.Observer+s.ID, 0) })
}

// Claimed returns the id of the object that a claim is for.
func Claimed(name, token string) (id string, ok bool) {
	c, err := parseClaim(name, token)
	return c.ID, err == nil
}
