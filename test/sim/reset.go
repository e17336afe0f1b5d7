package sim

import "cmp"

// resetCall has the functions that take a node apart, and those that tidy the store.
func (s *script) resetCall(name string, args []string) error {
	switch name {
	case "begin_reset":
		s.hasState, s.resetting, s.timerSet = true, cmp.Or(args[0], "-"), false
	case "forget_host":
		clear(s.store)
		s.hasState = false
		fallthrough
	case "keep_only_artifacts":
		s.remove(stateFolder)
		s.journal, s.resetting = nil, ""
	case "drop_artifacts":
		clear(s.store)
	case "drop_installed":
		for _, f := range s.files {
			if f.mode == "755" {
				delete(s.store, digest(f.content))
			}
		}
	case "store_installed":
		for _, f := range s.files {
			if f.mode == "755" {
				s.store[digest(f.content)] = f.content
			}
		}
	case "set_aside":
		for _, path := range args[1:] {
			s.files[args[0]+path] = s.files[path]
		}
	case "wipe_foreign":
		s.stop(kubeletUnit)
		delete(s.units, kubeletUnit)
		s.remove("/var/lib/kubelet", "/etc/kubernetes", "/var/lib/etcd")
		fallthrough
	case "remove_foreign_hub":
		delete(s.units, hubUnit)
		s.remove(unitFolder+hubUnit, "/var/lib/openyurt")
	case "keep_login_files", "set_etcd_aside":
	default:
		return errUnknown
	}
	return nil
}
