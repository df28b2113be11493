package server

import (
	"context"

	"github.com/turnlog/turnlog/domain/access"
	"github.com/turnlog/turnlog/domain/fault"
	"github.com/turnlog/turnlog/http/api"
)

func (s *server) proofRoutes() {
	handle(s, route{id: "get-checkpoint", pattern: "GET /v1/checkpoint", role: access.Viewer,
		summary: "Get a signed checkpoint that covers all that has been answered"}, s.getCheckpoint)
	handle(s, route{id: "prove-consistency", pattern: "GET /v1/proofs/consistency", role: access.Viewer,
		summary: "Prove that the log at one size extends the log at an earlier one"}, s.proveConsistency)
}

func (s *server) getCheckpoint(ctx context.Context, _ *struct{}) (*reply[api.Checkpoint], error) {
	c, err := s.Seal.Checkpoint(ctx)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%v", err)
	}
	return &reply[api.Checkpoint]{api.Checkpoint{Origin: c.Origin, Size: c.Size, Root: c.Root.String(), Note: c.Note, Key: s.Seal.Key}}, nil
}

type consistencyInput struct {
	From int64 `query:"from" required:"true" minimum:"1" doc:"The size of the earlier checkpoint"`
	To   int64 `query:"to" minimum:"1" doc:"The size of the later one, if not the newest"`
}

func (s *server) proveConsistency(ctx context.Context, in *consistencyInput) (*reply[api.Consistency], error) {
	newest, err := s.Seal.Checkpoint(ctx)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%v", err)
	}
	answer := api.Consistency{From: in.From, To: in.To, Hashes: []string{}}
	if in.To == 0 {
		answer.To = newest.Size
	}
	if answer.From > answer.To || answer.To > newest.Size {
		return nil, fault.New(fault.Invalid, "want from <= to <= %d, the size of the log; a larger checkpoint of this origin means that it was rolled back", newest.Size)
	}
	proof, err := s.Seal.Consistency(answer.From, answer.To)
	for _, hash := range proof {
		answer.Hashes = append(answer.Hashes, hash.String())
	}
	return &reply[api.Consistency]{answer}, err
}
