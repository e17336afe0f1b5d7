package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// The API server's files of ours lie among the keys, in a folder that kubeadm mounts already.
const (
	KeyFolder      = "/etc/kubernetes/pki/"
	DenylistFolder = KeyFolder + "denylist/"
	RuleFile       = DenylistFolder + "authorization.yaml"
	EncryptionFile = KeyFolder + archive.EncryptionKey

	ruleFlag, encryptionFlag = "authorization-config", "encryption-provider-config"
)

// withSecurityFlags has the API server read the denylist's rule and the key for Secrets. The user's own flags win.
func (s Spec) withSecurityFlags(settings inventory.ControlPlane) inventory.ControlPlane {
	args := inventory.Args{}
	if !HasOwnAuthorization(settings.APIServer) {
		args[ruleFlag] = RuleFile
	}
	if s.EncryptsSecrets {
		args[encryptionFlag] = EncryptionFile
	}
	maps.Copy(args, settings.APIServer)
	settings.APIServer = args
	return settings
}

// HasOwnAuthorization reports whether an API server's flags leave no room for the denylist's rule.
func HasOwnAuthorization(args inventory.Args) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(args)), func(flag string) bool {
		return strings.HasPrefix(flag, "authorization-") && args[flag] != RuleFile
	})
}

// ReadsDenylist reports whether an API server with these flags enforces it.
func ReadsDenylist(args inventory.Args) bool { return args[ruleFlag] == RuleFile }

// HasOwnEncryption reports whether an API server's flags name a key file that is not ours.
func HasOwnEncryption(args inventory.Args) bool {
	file, given := args[encryptionFlag]
	return given && file != EncryptionFile
}

// SharedKeys names the files in KeyFolder that all masters of such a cluster have in common.
func (s Spec) SharedKeys() []string {
	if s.EncryptsSecrets {
		return append(archive.SharedKeys(), archive.EncryptionKey)
	}
	return archive.SharedKeys()
}

// OwnFlagWarnings says what yurtfleet cannot do with the user's own flags: when those are new, and for as long as a node is not kept out.
func (c *Cluster) OwnFlagWarnings() (warnings []string) {
	args, areNew := c.Inventory.Cluster.ControlPlane.APIServer, !c.IsControlPlaneRecorded()
	if HasOwnAuthorization(args) && (areNew || len(c.Denylist().Workers()) > 0) {
		warnings = append(warnings, "with authorization flags of your own, a removed or revoked node is only kept from registering, and its key can still read")
	}
	if HasOwnEncryption(args) && areNew {
		warnings = append(warnings, "with an encryption-provider-config of your own, it is up to you to give each master the key, and no backup has it")
		if c.Spec.EncryptsSecrets {
			warnings = append(warnings, "the Secrets so far can be read only if that file also has the key of "+EncryptionFile)
		}
	}
	return warnings
}
