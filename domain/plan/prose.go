package plan

import "slices"

// Folders returns the folders and repositories that the plan's tasks and its orchestrator start from.
func (s Spec) Folders() (folders []string) {
	if s.Orchestrator != nil {
		folders = append(folders, s.Orchestrator.Workspace)
	}
	for _, t := range s.Tasks {
		if t.Execution != nil {
			folders = append(folders, t.Execution.Workspace.Source())
		}
		if t.Feature != nil {
			folders = append(folders, t.Feature.Repo)
		}
	}
	return folders
}

// WithProse returns a copy of the spec in which change has replaced each goal and instruction.
func (s Spec) WithProse(change func(string) string) Spec {
	s.Goal = change(s.Goal)
	s.Tasks = slices.Clone(s.Tasks)
	for i := range s.Tasks {
		t := &s.Tasks[i]
		if t.Execution != nil {
			t.Execution = new(t.Execution.WithProse(change))
		}
		if t.Feature != nil {
			feature := *t.Feature
			feature.Goal = change(feature.Goal)
			feature.Review = feature.Review.WithProse(change)
			t.Feature = &feature
		}
	}
	return s
}
