//go:build linux

package lab

import (
	"crypto/ed25519"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

//go:embed files/inventory.yaml.tmpl
var inventoryTemplate string

// keyPair holds the contents of OpenSSH's two key files.
type keyPair struct{ private, public string }

func newKeyPair() (keyPair, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return keyPair{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return keyPair{}, err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return keyPair{}, err
	}
	return keyPair{string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(key))}, nil
}

// writeSSHFiles writes what `ssh -F ssh_config` needs to reach each host by name or address.
func (l *lab) writeSSHFiles(loginKey keyPair, hostKeys map[host]keyPair) error {
	keyFile, knownHostsFile := filepath.Join(l.Dir, "id_ed25519"), filepath.Join(l.Dir, "known_hosts")
	var config, knownHosts strings.Builder
	for _, h := range l.Hosts {
		if h.Site > 0 && l.NoInbound {
			fmt.Fprintf(&config, "Host %s\n  User %s\n\n", h.Name(), h.user())
			continue
		}
		knownHosts.WriteString(h.knownAs(hostKeys[h]))
		if h.Site > 0 { // its address is also that of others
			fmt.Fprintf(&config, "Host %s\n  HostName %s\n  User %s\n  ProxyJump %s\n  HostKeyAlias %[1]s\n\n", h.Name(), h.Address(), h.user(), h.Router())
			continue
		}
		fmt.Fprintf(&config, "Host %s %s\n  HostName %[2]s\n  User %s\n", h.Name(), h.Address(), h.user())
		if h.VM {
			config.WriteString(vmAlgorithms)
		}
		config.WriteString("\n")
	}
	fmt.Fprintf(&config, "Host *\n  IdentityFile %s\n  IdentitiesOnly yes\n  UserKnownHostsFile %s\n  StrictHostKeyChecking yes\n",
		sshConfigPath(keyFile), sshConfigPath(knownHostsFile))
	return errors.Join(
		writeFile(keyFile, loginKey.private, 0o600),
		writeFile(keyFile+".pub", loginKey.public, 0o644),
		writeFile(knownHostsFile, knownHosts.String(), 0o644),
		writeFile(filepath.Join(l.Dir, "ssh_config"), config.String(), 0o644),
	)
}

// knownAs is the host's line in a known_hosts file. In a site, its address does not tell it from others.
func (h host) knownAs(key keyPair) string {
	if h.Site > 0 {
		return h.Name() + " " + key.public
	}
	return h.Name() + "," + h.Address() + " " + key.public
}

func sshConfigPath(path string) string {
	path = strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`).Replace(path)
	if strings.ContainsAny(path, " \t#'") {
		return `"` + path + `"`
	}
	return path
}

func (l *lab) writeInventory(b bundle) error {
	tmpl, err := template.New("inventory").Parse(inventoryTemplate)
	if err != nil {
		return err
	}
	var text strings.Builder
	err = tmpl.Execute(&text, struct {
		Release             artifact.Release
		Defaults, NoInbound bool
		Workload            string
		Hosts, Routers      []host
	}{
		Release: b.release, Defaults: b.site != "", NoInbound: l.NoInbound, Workload: workload(arch).Image(),
		Hosts:   slices.DeleteFunc(slices.Clone(l.Hosts), host.isRouter),
		Routers: slices.DeleteFunc(slices.Clone(l.Hosts), func(h host) bool { return !h.isRouter() }),
	})
	if err == nil && b.site == "" {
		err = os.Symlink(b.dir, filepath.Join(l.Dir, "bundle"))
	}
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(l.Dir, "inventory.yaml"), text.String(), 0o644)
}
