package spec

import "slices"

// WithProse returns a copy of the spec in which change has replaced the goal and each instruction.
func (s Spec) WithProse(change func(string) string) Spec {
	s.Goal = change(s.Goal)
	s.Steps = slices.Clone(s.Steps)
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Instruction = change(step.Instruction)
		if step.Gate != nil {
			gate := *step.Gate
			gate.Review = gate.Review.WithProse(change)
			step.Gate = &gate
		}
	}
	return s
}

// WithProse returns a copy of the review in which change has replaced the instruction. It returns nil for nil.
func (r *Review) WithProse(change func(string) string) *Review {
	if r == nil {
		return nil
	}
	changed := *r
	changed.Instruction = change(r.Instruction)
	return &changed
}
