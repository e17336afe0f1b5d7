package claimed

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func TestRavensTreeIsTheShells(t *testing.T) {
	assert.Contains(t, script.Text(script.ClaimRaven()), "claim_tree "+ravenTree+"\n")
}
