package github

import (
	"context"
	"fmt"
	"time"

	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/http/forgeapi"
)

// editsQuery asks for the last change of an issue's text, and of its title. Only the GraphQL API tells of the first.
const editsQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    lastEditedAt editor { login }
    timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { createdAt actor { login } } } }
  } }
}`

type editsAnswer struct {
	Data struct {
		Repository struct {
			Issue *struct {
				LastEditedAt  time.Time
				Editor        User
				TimelineItems struct {
					Nodes []struct {
						CreatedAt time.Time
						Actor     User
					}
				}
			}
		}
	}
	Errors []struct{ Type, Message string }
}

// err is needed because the GraphQL API reports a failure with the status 200.
func (a editsAnswer) err(number int) error {
	switch {
	case len(a.Errors) == 0 && a.Data.Repository.Issue != nil:
		return nil
	case len(a.Errors) == 0:
		return fault.New(fault.NotFound, "GitHub has no issue %d", number)
	case a.Errors[0].Type == "FORBIDDEN" || a.Errors[0].Type == "INSUFFICIENT_SCOPES":
		return fault.New(fault.Forbidden, "GitHub refuses the token (%.300s); it needs %s", a.Errors[0].Message, readIssues)
	}
	return fmt.Errorf("GitHub does not say who has edited issue %d: %.300s", number, a.Errors[0].Message)
}

// EditorsSince implements forges.Forge.
func (f *Forge) EditorsSince(ctx context.Context, repo string, number int, since time.Time) (editors []forge.User, _ error) {
	var answer editsAnswer
	if err := f.query(ctx, forgeapi.Scope{Repo: repo, Right: readIssues}, newQuery(editsQuery, repo, number), &answer); err != nil {
		return nil, err
	}
	if err := answer.err(number); err != nil {
		return nil, err
	}
	issue := answer.Data.Repository.Issue
	if !issue.LastEditedAt.IsZero() && !issue.LastEditedAt.Before(since) {
		editors = append(editors, issue.Editor.User())
	}
	for _, renaming := range issue.TimelineItems.Nodes {
		if !renaming.CreatedAt.Before(since) {
			editors = append(editors, renaming.Actor.User())
		}
	}
	return editors, nil
}
