package engine

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"sync"

	"github.com/viewd-db/viewd/internal/jsonb"
	"github.com/viewd-db/viewd/internal/scalar"
	"github.com/viewd-db/viewd/internal/subject"
	"github.com/viewd-db/viewd/internal/types"
)

// Caller is who a call is made for, and what they may do. It must not change once it is in a context.
type Caller struct {
	// Admin allows everything, and no policy binds it.
	Admin bool
	// Read and Write name the relations whose rows may be read and changed.
	Read, Write []string
	// Query allows SQL that does more than filter, project, order and limit one relation.
	Query bool
	// Claims is a JSON object, which claim() and claims() read. Anything else counts as an empty one,
	// as does an object that jsonb can't hold.
	Claims json.RawMessage
}

type callerKey struct{}

// WithCaller returns a context whose calls are held to a caller's grants, and to the policies.
// A context that has no caller is the embedding program's own, and an admin. A nil caller is granted nothing.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	if caller == nil {
		caller = &Caller{}
	}
	return context.WithValue(ctx, callerKey{}, newPrincipal(caller))
}

// principal is a caller with its claims parsed.
type principal struct {
	*Caller
	claims scalar.Claims
}

// embedder is the principal of a context that has no caller.
var embedder = newPrincipal(&Caller{Admin: true})

func newPrincipal(caller *Caller) *principal {
	parsed := sync.OnceValue(func() types.Value {
		claims, err := types.Parse(types.JSONB.Type(), string(caller.Claims))
		if err != nil || jsonb.Open(claims.Text).Kind() != jsonb.Object {
			claims, _ = types.Parse(types.JSONB.Type(), "{}")
		}
		return claims
	})
	return &principal{caller, func(string) types.Value { return parsed() }}
}

func callerOf(ctx context.Context) *principal {
	if who, ok := ctx.Value(callerKey{}).(*principal); ok {
		return who
	}
	return embedder
}

// identity tells whose a durable name or an idempotency key is, and outlasts a token. It is "" for all admins.
func (p *principal) identity() string {
	if p.Admin {
		return ""
	}
	return fingerprint(subject.Of(jsonb.Open(p.claims("").Text)))
}

// fingerprint stands for a text in 24 characters.
func fingerprint(text []byte) string {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}
