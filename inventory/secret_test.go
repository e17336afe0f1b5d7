package inventory_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestSecretFileIsFoundBesideTheInventory(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "inventory.yaml")
	require.NoError(t, os.WriteFile(path, []byte(oneMaster+"ssh: {password: {file: pw}, key: {file: id}}"), 0o600))
	load := func(secret string) (*inventory.Inventory, error) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "pw"), []byte(secret), 0o600))
		return inventory.Load(path)
	}
	for _, saved := range []string{"sésame ", "sésame \n", "\ufeffsésame \r\n", utf16(t, unicode.LittleEndian, "sésame \r\n")} {
		inv, err := load(saved)
		require.NoError(t, err)
		assert.Equal(t, inventory.SSH{Password: "sésame ", KeyFile: filepath.Join(dir, "id")}, inv.Hosts[0].SSH)
	}
	for saved, want := range map[string]string{"\n": "not empty", "a\nb\n": "one line", "s\xe9same": "not valid UTF-8"} {
		_, err := load(saved)
		assert.ErrorContains(t, err, want)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	t.Setenv("PASSWORD", "sesame")
	inv := mustParse(t, oneMaster+"ssh: {password: {env: PASSWORD}}")
	ssh := inv.Hosts[0].SSH
	require.Equal(t, "sesame", string(ssh.Password))
	asJSON, err := json.Marshal(inv)
	require.NoError(t, err)
	asYAML, err := yaml.Marshal(inv)
	require.NoError(t, err)
	shown := []string{string(asJSON), string(asYAML), ssh.Password.String()}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		shown = append(shown, fmt.Sprintf(verb, ssh))
	}
	for _, text := range shown {
		assert.Contains(t, text, "***")
		assert.NotContains(t, text, "sesame")
	}
}

func TestMistypedSecretsAreRefusedAndNotShown(t *testing.T) {
	for _, text := range []string{
		"password: !sesame", "password: &sesame", "password: *sesame", "password: #sesame", "password: [sesame]", "password: {sesame}",
		`password: "sesame\nx"`, "{password:sesame}", "jump: me:sesame@gw",
	} {
		_, err := parse(oneMaster + "ssh:\n  " + text + "\n")
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "sesame")
	}
}
