package agent

import (
	"fmt"
	"slices"
	"strings"
)

// OnlyOptions refuses args with anything but the listed options and their values: more could
// weaken the gate, or break the stream.
func OnlyOptions(args []string, allowed ...string) error {
	for i, arg := range args {
		isValue := i > 0 && slices.Contains(allowed, args[i-1]) && !strings.HasPrefix(arg, "-")
		if name, _, _ := strings.Cut(arg, "="); !isValue && !slices.Contains(allowed, name) {
			return fmt.Errorf("args cannot hold %s; they may set %s", name, strings.Join(allowed, ", "))
		}
	}
	if len(args) > 0 && slices.Contains(allowed, args[len(args)-1]) {
		return fmt.Errorf("args ends in %s, which needs a value", args[len(args)-1])
	}
	return nil
}
