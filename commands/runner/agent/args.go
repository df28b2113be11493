package agent

import (
	"fmt"
	"slices"
	"strings"
)

// OnlyOptions refuses args with any option but those listed: another could
// weaken the gate, or break the stream.
func OnlyOptions(args []string, allowed ...string) error {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && !slices.Contains(allowed, name) {
			return fmt.Errorf("args cannot hold %s; they may set %s", name, strings.Join(allowed, ", "))
		}
	}
	return nil
}
