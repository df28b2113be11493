package gitlab

import (
	"context"
	"slices"
	"time"

	gogitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/turnlog/turnlog/domain/forge"
	"github.com/turnlog/turnlog/domain/texts"
	"github.com/turnlog/turnlog/http/forgeapi"
)

// LabeledIssues implements forges.Forge. It leaves out confidential issues, whose text a request would show to all.
func (f *Forge) LabeledIssues(ctx context.Context, repo, label string) ([]forge.Issue, error) {
	ctx = forgeapi.AsPoll(ctx)
	listed, err := list(ctx, f, repo, func(page gogitlab.ListOptions, o option) ([]*gogitlab.Issue, *response, error) {
		return f.client.Issues.ListProjectIssues(repo, &gogitlab.ListProjectIssuesOptions{
			ListOptions: page, State: new("opened"), Labels: &gogitlab.LabelOptions{label}, Confidential: new(false), OrderBy: new("created_at"), Sort: new("asc"),
		}, o)
	}, listedIssue)
	if err != nil {
		return nil, err
	}
	return f.api.Labeled(repo, listed, func(name string) bool { return name == label }, func(number int) ([]forge.Labeling, error) {
		events, err := list(ctx, f, repo, func(page gogitlab.ListOptions, o option) ([]*gogitlab.LabelEvent, *response, error) {
			return f.client.ResourceLabelEvents.ListIssueLabelEvents(repo, int64(number), &gogitlab.ListLabelEventsOptions{ListOptions: page}, o)
		}, labelings)
		return slices.Concat(events...), err
	})
}

func listedIssue(i *gogitlab.Issue) forgeapi.ListedIssue {
	author := orZero(i.Author)
	issue := forge.Issue{URL: i.WebURL, Number: int(i.IID), Title: i.Title, Body: i.Description, Author: NewUser(author.ID, author.Username)}
	return forgeapi.ListedIssue{Issue: issue, Labels: i.Labels, Updated: timeOf(i.UpdatedAt)}
}

// labelings returns nothing for the removal of a label.
func labelings(e *gogitlab.LabelEvent) []forge.Labeling {
	if e.Action != "add" {
		return nil
	}
	return []forge.Labeling{{ID: e.ID, Label: e.Label.Name, By: NewUser(e.User.ID, e.User.Username), At: timeOf(e.CreatedAt)}}
}

// editNote matches the system notes that GitLab writes when an issue's title or text changes. If an edit also ticks a
// checkbox, GitLab notes only that.
var editNote = texts.Pattern(`^(?:<p>)?(?:changed title|changed the description|marked the (?:checklist item|task) )`)

// An edit is a change of an issue's title or text.
type edit struct {
	by forge.User
	at time.Time
}

// EditorsSince implements forges.Forge. An issue's updated_at cannot tell, since a comment changes that too.
func (f *Forge) EditorsSince(ctx context.Context, repo string, number int, since time.Time) (editors []forge.User, _ error) {
	noted, err := list(ctx, f, repo, func(page gogitlab.ListOptions, o option) ([]*gogitlab.Note, *response, error) {
		return f.client.Notes.ListIssueNotes(repo, int64(number), &gogitlab.ListIssueNotesOptions{ListOptions: page}, o)
	}, edits)
	for _, e := range slices.Concat(noted...) {
		if !e.at.Before(since) && !slices.Contains(editors, e.by) {
			editors = append(editors, e.by)
		}
	}
	return editors, err
}

// edits returns nothing for a note that tells of no edit.
func edits(n *gogitlab.Note) []edit {
	if !n.System || !editNote().MatchString(n.Body) {
		return nil
	}
	return []edit{{NewUser(n.Author.ID, n.Author.Username), timeOf(n.CreatedAt)}}
}
