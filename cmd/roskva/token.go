package main

import (
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/spf13/cobra"

	"github.com/roskva/roskva/internal/cli"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token --sub USER [--watch GRANT]... [--read GRANT]... [--write GRANT]...",
		Short:   "Mint an end user's JWT; a grant is an id, or a prefix that ends in *",
		Example: `  roskva token --sub 7 --watch 'users/7/*' --read 'users/7/*'`,
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	cli.SecretFlags(flags)
	subject := flags.String("sub", "", "the `user` that the token is for")
	ttl := flags.Duration("ttl", time.Hour, "how long it is valid")
	asJSON := flags.Bool("json", false, "print the token and its expiry as JSON")
	grants := map[string]*[]string{}
	for _, verb := range []string{"watch", "read", "write"} {
		grants[verb] = flags.StringArray(verb, nil, "a `grant` to "+verb+"; repeat it for several")
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *subject == "" || *ttl <= 0 {
			return cli.Usagef("give --sub, and a --ttl above zero")
		}
		secret, err := cli.FindSecret(flags)
		if err != nil {
			return err
		}
		expires := time.Now().Add(*ttl).Truncate(time.Second)
		claims := jwt.MapClaims{"sub": *subject, "exp": expires.Unix()}
		for verb, list := range grants {
			if len(*list) > 0 {
				claims[verb] = *list
			}
		}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), map[string]any{"token": token, "expires": expires.UTC()})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		return err
	}
	return cmd
}
