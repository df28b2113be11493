package service

import (
	"context"

	"github.com/turnlog/turnlog/http/github"
)

// openSources readies the ways in for CI results and reports. A process that
// only serves its own command takes no deliveries, and so needs no secrets.
func (s *Service) openSources(context.Context) (err error) {
	file := s.config.File
	if s.config.Mode >= Host {
		if s.webhooks, err = file.WebhookSources(); err != nil {
			return err
		}
	}
	if token := file.GitHub.Token(); token != "" {
		s.forge, err = github.New(file.GitHub.Address(), token)
	}
	return err
}
