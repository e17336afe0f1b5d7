package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
)

var errUnknownCriterion = errors.New("unknown criterion")

// match evaluates a Match line. One false criterion skips the block. Otherwise, a criterion that we do not know leaves
// it undecided.
func (s *settings) match(line *directive) (in scope, err error) {
	for args := line.args; len(args) > 0; args = args[1:] {
		criterion, value, joined := strings.Cut(args[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		if !joined && !slices.Contains([]string{"all", "final", "canonical"}, criterion) {
			if len(args) == 1 {
				return in, fmt.Errorf("%s: Match %s needs a value", line.origin, criterion)
			}
			args = args[1:]
			value = args[0]
		}
		if criterion == "exec" && in.skipped {
			continue
		}
		switch matches, err := s.evalCriterion(criterion, value); {
		case errors.Is(err, errUnknownCriterion):
			in.undecided = line
		case err != nil:
			return in, fmt.Errorf("%s: Match %s: %w", line.origin, criterion, err)
		case matches == negated:
			in.skipped = true
		}
	}
	return in, nil
}

func (s *settings) evalCriterion(criterion, value string) (bool, error) {
	patterns := func(list string) []string { return strings.Split(list, ",") }
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		s.wantsFinal = s.wantsFinal || criterion == "final"
		return s.final, nil
	case "host":
		return matchList(patterns(strings.ToLower(value)), strings.ToLower(s.hostName())), nil
	case "originalhost":
		return matchList(patterns(strings.ToLower(value)), strings.ToLower(s.alias)), nil
	case "user":
		return matchList(patterns(value), s.user()), nil
	case "localuser":
		return matchList(patterns(value), s.dialer.local.user), nil
	case "tagged":
		return matchList(patterns(value), s.get("tag")), nil
	case "sessiontype":
		return matchList(patterns(value), "exec"), nil
	case "localnetwork":
		return onLocalNetwork(patterns(value))
	case "exec":
		return s.matchExec(value)
	}
	return false, errUnknownCriterion
}

// matchExec runs a "Match exec" command, and reports whether it exits with 0. The result is cached by the expanded
// command.
func (s *settings) matchExec(template string) (bool, error) {
	d := s.dialer
	port, err := parsePort(cmp.Or(s.get("port"), "22"))
	if err != nil {
		return false, err
	}
	command, err := d.local.expandCommand(template, s, Route{Host: s.hostName(), Port: port, User: s.user()})
	if err != nil {
		return false, err
	}
	return d.execResults.get(command, func() (bool, error) {
		err := localCommand(d.ctx, command).Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
			return false, nil
		}
		return err == nil, err
	})
}

// onLocalNetwork reports whether this machine has an address in one of the networks.
func onLocalNetwork(networks []string) (bool, error) {
	var prefixes []netip.Prefix
	for _, network := range networks {
		prefix, err := netip.ParsePrefix(network)
		if ip, ipErr := netip.ParseAddr(network); ipErr == nil {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return false, fmt.Errorf("%q is not a network", network)
		}
		prefixes = append(prefixes, prefix)
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return false, err
	}
	for _, device := range interfaces {
		addresses, _ := device.Addrs() // it may have just gone
		for _, address := range addresses {
			own, _ := netip.ParsePrefix(address.String())
			inNetwork := slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(own.Addr()) })
			if device.Flags&net.FlagUp != 0 && inNetwork {
				return true, nil
			}
		}
	}
	return false, nil
}
