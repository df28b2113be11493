package github

import (
	"context"

	"github.com/turnlog/turnlog/commands/forges"
)

const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}`

type threadsAnswer struct {
	Data struct {
		Repository struct {
			PullRequest struct {
				ReviewThreads struct {
					PageInfo struct {
						HasNextPage bool
						EndCursor   string
					}
					Nodes []struct {
						IsResolved bool
						Comments   struct {
							Nodes []struct{ FullDatabaseID string }
						}
					}
				}
			}
		}
	}
}

// resolvedThreads says of each thread, by the id of its first comment, whether it is resolved. Only the GraphQL API
// tells. If that refuses, no thread counts as resolved, since hearing a comment too many is better than hearing none.
func (f *Forge) resolvedThreads(ctx context.Context, repo string, number int) (map[string]bool, error) {
	const maxPages = 50
	resolved := map[string]bool{}
	in := newQuery(threadsQuery, repo, number)
	for range maxPages {
		var answer threadsAnswer
		err := f.query(ctx, pullScope(repo), in, &answer)
		if err != nil && !forges.IsPermanent(err) {
			return nil, err
		}
		threads := answer.Data.Repository.PullRequest.ReviewThreads
		for _, thread := range threads.Nodes {
			for _, first := range thread.Comments.Nodes {
				resolved[first.FullDatabaseID] = thread.IsResolved
			}
		}
		if !threads.PageInfo.HasNextPage {
			break
		}
		in.Variables.After = threads.PageInfo.EndCursor
	}
	return resolved, nil
}
