package sim

import (
	"cmp"
	"slices"
	"strings"
)

// claimCall has the functions that journal how a thing is, before it changes.
func (s *script) claimCall(name string, args []string) error {
	switch name {
	case "claim_new":
		if !s.has(args[0]) {
			s.claimPath(args[0])
		}
	case "claim_old":
		if s.has(args[0]) {
			s.claimPath(args[0])
		}
	case "claim_files":
		for _, path := range s.filesUnder(args[0]) {
			s.claimPath(path)
		}
	case "claim_tree", "claim_new_tree":
		s.claimTree(args[0])
	case "claim_fresh":
		s.claimTree(args[0])
		for _, path := range s.filesUnder(args[0]) {
			s.claimPath(path)
		}
		s.remove(args[0])
	case "claim_sysctl", "claim_any_sysctl":
		s.record("sysctl", args[0], cmp.Or(s.sysctls[args[0]], "0"), restorer(s.sysctls, args[0]))
	case "claim_unit":
		s.claimUnit(args[0])
	case "claim_start":
		s.claimStart(args[0])
	case "claim_pods":
		s.record("pods", args[0], s.world.newID("list"), nil)
	case "claim_upload":
		s.record("upload", args[0], "-", func() { delete(s.store, args[0]) })
	case "claim_folder", "claim_link", "claim_route", "claim_firewall", "claim_forwarding", "claim_keeper_rules", "claim_shims", "claim_raven":
		// A simulated host has none of these things.
	default:
		return errUnknown
	}
	return nil
}

// restorer returns a function that puts a key back as it is now.
func restorer[V any](values map[string]V, key string) func() {
	before, found := values[key]
	return func() {
		if values[key] = before; !found {
			delete(values, key)
		}
	}
}

func (s *script) claimPath(path string) {
	prior := "-"
	if s.has(path) {
		prior = s.world.newID("path")
	}
	s.record("path", path, prior, restorer(s.files, path))
}

func (s *script) claimTree(folder string) {
	before, prior := s.filesUnder(folder), "-"
	if len(before) > 0 {
		prior = s.world.newID("list")
	}
	s.record("tree", folder, prior, func() {
		for _, path := range s.filesUnder(folder) {
			if !slices.Contains(before, path) {
				delete(s.files, path)
			}
		}
	})
}

func (s *script) claimUnit(name string) {
	state := s.unitState(name)
	s.record("unit", name, state, func() {
		if strings.HasPrefix(state, "active") {
			s.start(name)
		}
	})
}

func (s *script) claimStart(name string) {
	before := s.units[name]
	s.record("start", name, s.unitState(name), func() {
		s.units[name] = unit{active: s.units[name].active, enabled: before.enabled}
		if !before.active {
			s.stop(name)
		}
	})
	s.units[name] = unit{active: before.active, enabled: true}
}
