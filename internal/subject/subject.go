// Package subject tells callers apart by their claims, alike for the server's limits and for what the engine keeps for them.
package subject

import (
	"fmt"
	"slices"

	"github.com/viewd-db/viewd/internal/jsonb"
)

// renewed are the claims that differ between one caller's tokens.
var renewed = []string{"exp", "iat", "nbf", "jti", "viewd"}

// Of returns bytes that are the same for a token and those that refresh it: its issuer and subject,
// or without a subject all the claims that last. Data folders hold digests of them, so they must never change.
func Of(claims jsonb.Value) (identity []byte) {
	sub := claims.Field("sub")
	isNamed := sub.Kind() == jsonb.Number || sub.Kind() == jsonb.String && sub.Text() != ""
	for name, value := range claims.Members() {
		if name == "iss" || name == "sub" || !isNamed && !slices.Contains(renewed, name) {
			identity = fmt.Appendf(identity, "%q%q", name, value.Pack())
		}
	}
	return identity
}
