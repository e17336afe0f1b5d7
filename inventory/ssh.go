package inventory

import (
	"cmp"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

const strictPolicy = "strict"

// sshEntry is one ssh section: the inventory's, a pool's or a host's.
type sshEntry struct {
	SSH
	policy string // unlike StrictHostKeys, it distinguishes accept-new from omitted
}

func (s *sshEntry) reader() reader {
	return nested(keys{
		{"user", into(&s.User, parseUser), "Root, or a user with sudo or doas."},
		{"port", into(&s.Port, parsePort), "The port of the host's sshd."},
		{"key", reader{secretShape, s.readKey}, "A private key's path, or {env: NAME} for a variable that holds its text."},
		{"jump", reader{schema.TextList, s.readJump}, "Jump hosts, as for ssh -J. none turns off an inherited one."},
		{"config", pathInto(&s.Config), "An ssh_config file, as for ssh -F."},
		{"knownHosts", pathInto(&s.KnownHosts), "A known_hosts file."},
		{"hostKeyPolicy", choiceInto(&s.policy, "accept-new", strictPolicy),
			"Whether an unknown host key is accepted. A changed one always fails."},
		{"hostKeyAlias", into(&s.HostKeyAlias, parseHostKeyAlias), "The name under which the host's key is recorded."},
		{"password", reader{secretShape, s.Password.readPassword}, "The login's password."},
		{"sudoPassword", reader{secretShape, s.SudoPassword.readPassword}, "The password for sudo or doas."},
	}).named("ssh")
}

// mergeOver fills what s omits from base.
func (s sshEntry) mergeOver(base sshEntry) sshEntry {
	if s.Key == "" && s.KeyFile == "" {
		s.Key, s.KeyFile = base.Key, base.KeyFile
	}
	s.User = cmp.Or(s.User, base.User)
	s.Port = cmp.Or(s.Port, base.Port)
	s.Jump = cmp.Or(s.Jump, base.Jump)
	s.Config = cmp.Or(s.Config, base.Config)
	s.KnownHosts = cmp.Or(s.KnownHosts, base.KnownHosts)
	s.HostKeyAlias = cmp.Or(s.HostKeyAlias, base.HostKeyAlias)
	s.Password = cmp.Or(s.Password, base.Password)
	s.SudoPassword = cmp.Or(s.SudoPassword, base.SudoPassword)
	s.policy = cmp.Or(s.policy, base.policy)
	s.StrictHostKeys = s.policy == strictPolicy
	return s
}

func (s *sshEntry) readJump(v value) {
	var hops []string
	listInto(&hops, parseJump).read(v)
	s.Jump = strings.Join(hops, ",")
}

// readKey reads a private key or its path. A file is not opened here,
// so that a certificate beside it and a passphrase work as they do for ssh.
func (s *sshEntry) readKey(v value) {
	if v.is(yaml.MappingNode) {
		env, file := v.secretSource()
		s.KeyFile = file
		if env != "" {
			key, err := secretFromEnv(env)
			if v.ok(err) && !isPrivateKey(key) {
				v.fail(hinted(fmt.Sprintf("the variable %s does not hold a private key", env), "it must hold the key's text, not a path"))
			}
			s.Key = keyText(key)
		}
	} else if text, _ := v.text(); isPrivateKey(text) {
		s.Key = keyText(text)
	} else {
		s.KeyFile = v.localPath()
	}
}

func isPrivateKey(text string) bool { return strings.Contains(text, "PRIVATE KEY-----") }

func keyText(text string) Secret {
	return Secret(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n") + "\n")
}
