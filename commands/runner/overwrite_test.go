package runner

import (
	"testing"

	"github.com/turnlog/turnlog/domain/policy"
)

func TestTheStateOfRunningProgramsIsNotRecordedAsOverwritten(t *testing.T) {
	for file, isRefused := range map[policy.Overwrite]bool{
		{Path: "/run/secrets/db_password"}:                      true,
		{Path: "/var/run/secrets/kubernetes.io/account/token"}:  true,
		{Path: "/dev/shm/session"}:                              true,
		{Path: "/proc/1/cmdline", InWorkspace: true}:            true,
		{Path: "/run/media/me/shop/cart.go", InWorkspace: true}: false,
		{Path: "/runner/shop.conf"}:                             false,
	} {
		if err := checkPathForSecrets(file); (err != nil) != isRefused {
			t.Errorf("%s: %v", file.Path, err)
		}
	}
}
