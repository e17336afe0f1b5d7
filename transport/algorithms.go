package transport

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// algorithms applies ssh_config's lists to what x/crypto/ssh implements.
func algorithms(s *settings) (ssh.Algorithms, error) {
	safe, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	hostKeys := append(plainAlgorithms(), ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
		ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
	var err error
	list := func(keyword string, defaults, optional []string) []string {
		// x/crypto/ssh adds the @libssh.org name of curve25519-sha256 by itself.
		names := editList(strings.ReplaceAll(s.get(keyword), "@libssh.org", ""), defaults, optional)
		if len(names) == 0 { // x/crypto/ssh would take an empty list for its defaults
			line := s.values[keyword]
			err = fmt.Errorf("%s: %s leaves no algorithm that is supported", line.origin, line.spelling)
		}
		return names
	}
	chosen := ssh.Algorithms{
		Ciphers:      list("ciphers", safe.Ciphers, weak.Ciphers),
		MACs:         list("macs", safe.MACs, weak.MACs),
		KeyExchanges: list("kexalgorithms", safe.KeyExchanges, weak.KeyExchanges),
		HostKeys:     list("hostkeyalgorithms", hostKeys, []string{ssh.KeyAlgoRSA, ssh.CertAlgoRSAv01}),
	}
	return chosen, err
}

// plainAlgorithms are in OpenSSH's order, so that both clients record the same key.
func plainAlgorithms() []string {
	return []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
}

// editList applies an ssh_config algorithm list to the defaults. A leading + appends, - removes and ^ prepends;
// otherwise the list replaces them.
func editList(value string, defaults, optional []string) []string {
	if value == "" {
		return defaults
	}
	var named []string
	for pattern := range strings.SplitSeq(strings.TrimLeft(value, "+-^"), ",") {
		for _, name := range slices.Concat(defaults, optional) {
			if matchGlob(pattern, name) {
				named = append(named, name)
			}
		}
	}
	switch value[0] {
	case '+':
		return append(defaults, named...)
	case '^':
		return append(named, defaults...)
	case '-':
		return slices.DeleteFunc(defaults, func(name string) bool { return slices.Contains(named, name) })
	}
	return named
}
