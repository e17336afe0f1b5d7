package sim

import "strings"

const (
	denylistFolder = pkiFolder + "denylist/"
	ruleFile       = denylistFolder + "authorization.yaml"
)

// Refuses reports whether a master's rule lists the node. The simulated API enforces no rule, but a listed kubelet does not register.
func (h *Host) Refuses(node string) bool {
	defer h.world.lock()()
	return h.refuses(node)
}

func (h *Host) refuses(node string) bool {
	return strings.Contains(h.read(ruleFile), `"system:node:`+node+`\"`)
}

func (s *script) denylistCall(name string, args []string) error {
	switch name {
	case "put_denylist":
		if s.has(pkiFolder + "ca.key") {
			s.files[ruleFile], s.files[denylistFolder+"webhook.conf"] = file{"600", args[3]}, file{"600", args[4]}
		}
	case "end_watches":
		if !s.refuses(args[2]) {
			return failure("the API server does not work after its restart: it has not loaded the rule")
		}
		s.files[denylistFolder+"revoked"] = file{"600", args[4]}
	case "denylist_file":
		s.stdout.WriteString(s.read(denylistFolder + args[0]))
	default:
		return errUnknown
	}
	return nil
}
