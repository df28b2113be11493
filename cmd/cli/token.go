package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnlog/turnlog/cmd/service"
	"github.com/turnlog/turnlog/domain/access"
)

func (a *app) tokenCommand() *cobra.Command {
	sub := func(use, short string, args int, do func(context.Context, *session, []string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(args), ValidArgsFunction: cobra.NoFileCompletions,
			RunE: func(cmd *cobra.Command, args []string) error {
				return a.withSession(cmd.Context(), service.ModeRequestsOnly, func(s *session) error { return do(cmd.Context(), s, args) })
			},
		}
	}
	var role string
	create := sub("create NAME --role ROLE", "Create a token and print it; it is shown only once", 1, func(ctx context.Context, s *session, args []string) error {
		secret, err := s.CreateToken(ctx, args[0], access.Role(role))
		if err != nil {
			return err
		}
		return a.print(secret, func() { fmt.Fprintln(a.stdout, secret.Token) })
	})
	var roles []string
	for _, r := range access.Roles() {
		roles = append(roles, string(r))
	}
	create.Flags().StringVar(&role, "role", "", "its `role`: "+strings.Join(roles, ", "))
	// These fail only for a flag that does not exist.
	_ = create.MarkFlagRequired("role")
	_ = create.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))

	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke API tokens", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(create, sub("list", "List the live tokens", 0, a.listTokens),
		sub("revoke NAME", "Revoke a token; executions that run under it pause before their next turn", 1,
			func(ctx context.Context, s *session, args []string) error { return s.RevokeToken(ctx, args[0]) }))
	return cmd
}

func (a *app) listTokens(ctx context.Context, s *session, _ []string) error {
	tokens, err := s.Tokens(ctx)
	if err != nil {
		return err
	}
	return a.print(tokens, func() {
		table := a.table()
		fmt.Fprintln(table, "NAME\tROLE\tCREATED\tBY")
		for _, t := range tokens.Items {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, t.Role, t.CreatedAt.Local().Format(time.DateTime), t.CreatedBy)
		}
		_ = table.Flush()
	})
}
