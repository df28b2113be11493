package execution

import "slices"

// maxArtifacts bounds those in the view. Each turn's event has its own.
const maxArtifacts = 500

// An Artifact is a file that the agent wrote or named, kept as a blob.
type Artifact struct {
	Path   string `json:"path" doc:"Relative to the workspace"`
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"size,omitzero"`
	Note   string `json:"note,omitempty" doc:"Why it is not stored"`
}

func (s *State) keepArtifacts(latest []Artifact) {
	if len(latest) == 0 {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(s.artifacts), func(old Artifact) bool {
		return slices.ContainsFunc(latest, func(a Artifact) bool { return a.Path == old.Path })
	})
	kept = append(kept, latest...)
	s.artifacts = kept[max(0, len(kept)-maxArtifacts):]
}
