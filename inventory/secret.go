package inventory

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// readPassword reads a password, {env: NAME} or {file: PATH}. It never puts the value in an error.
func (s *Secret) readPassword(v value) {
	var (
		password string
		err      error
	)
	if v.is(yaml.MappingNode) {
		var ok bool
		if password, ok = v.secretText(); !ok {
			return
		}
	} else if !v.expect(yaml.ScalarNode) {
		return
	} else if password = v.node.Value; password == "" {
		err = hinted("the value is empty", "quote a password that starts with # or &, or remove the key")
	} else if v.node.Tag == nullTag {
		err = hinted("the value is YAML's null", "quote it if it is the password, or remove the key")
	}
	password = strings.TrimRight(password, "\r\n")
	if err == nil && (password == "" || strings.ContainsAny(password, "\r\n\x00")) {
		err = errors.New("a password must be one line that is not empty")
	}
	if v.ok(err) {
		*s = Secret(password)
	}
}

// secretText returns what {env: NAME} or {file: PATH} holds.
func (v value) secretText() (text string, ok bool) {
	var err error
	switch env, file := v.secretSource(); {
	case env != "":
		text, err = secretFromEnv(env)
	case file != "":
		text, err = readValidText(file, maxSecretSize)
	default:
		return "", false
	}
	return text, v.ok(err)
}

func secretShape() schema.Shape {
	return schema.Text().Or(secretSourceKeys(nil, nil).shape()).Named("secret")
}

func secretSourceKeys(env, file *string) keys {
	return keys{
		{"env", into(env, parseVariableName), "The environment variable that holds it."},
		{"file", pathInto(file), "The file that holds it."},
	}
}

func parseVariableName(text string) (string, error) {
	return matchSyntax(wordSyntax, text, "a variable's name", "write the name alone, without $")
}

// secretSource reads {env: NAME} or {file: PATH}. Both results are empty after a problem.
func (v value) secretSource() (env, file string) {
	if slices.ContainsFunc(v.entries(), func(e entry) bool { return e.value.omitted() }) {
		// This may be a password in braces, so its keys are not named.
		v.fail(hinted("expected {env: NAME} or {file: PATH}", "quote a value that starts with {"))
		return "", ""
	}
	before := len(v.src.problems)
	v.readKeys(secretSourceKeys(&env, &file))
	if (env == "") != (file == "") {
		return env, file
	}
	if len(v.src.problems) == before {
		v.fail(errors.New("give exactly one of env and file"))
	}
	return "", ""
}

func secretFromEnv(name string) (string, error) {
	secret := os.Getenv(name)
	if secret == "" {
		return "", fmt.Errorf("the environment variable %s is not set, or empty", name)
	}
	return secret, nil
}
