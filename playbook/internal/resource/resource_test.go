package resource

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func TestPlans(t *testing.T) {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("x")))
	current, stale, running := "file|644 "+digest+" /f", "file|644 0 /f", "unit|u active,enabled"
	const journal, started = "journal|format|1", "journal|start|u|inactive,|s"
	file := File{Path: "/f", Content: "x"}
	service := Service{Unit: "u", Parts: Group{file}, Claims: script.Each(script.ClaimTree, "/t")}
	dormant := service
	dormant.Dormant = true
	for name, c := range map[string]struct {
		resource Resource
		facts    []string
		want     string
	}{
		"first start":     {service, nil, "claim_unit u; put_file /f 644 x; claim_tree /t; start_unit u restart"},
		"current service": {service, []string{journal, started, current, running}, ""},
		"changed part":    {service, []string{journal, started, stale, running}, "claim_unit u; put_file /f 644 x; start_unit u restart"},
		"stopped":         {service, []string{journal, started, current, "unit|u failed,enabled"}, "start_unit u start"},
		"disabled":        {service, []string{journal, started, current, "unit|u active,disabled"}, "start_unit u start"},
		"dormant":         {dormant, nil, "claim_unit u; put_file /f 644 x"},
		"wrong mode":      {File{Path: "/f", Content: "x", Private: true}, []string{current}, "put_file /f 600 x"},
		"prepared":        {Prepared{script.ClaimForwarding(), Sysctl{"k", "1"}}, []string{"sysctl|k 0"}, "claim_forwarding; set_sysctl k 1"},
		"not prepared":    {Prepared{script.ClaimForwarding(), Sysctl{"k", "1"}}, []string{"sysctl|k 1"}, ""},
		"new hosts":       {HostsBlock{"a", "b"}, []string{"hosts|a"}, "put_block /etc/hosts a\nb"},
		"current hosts":   {HostsBlock{"a"}, []string{"hosts|a"}, ""},
		"marks":           {Group{nil, Mark{"same", "1"}, Mark{"new", "2"}, Mark{"empty", ""}}, []string{journal, "journal|mark|same|1|s"}, "mark new 2"},
	} {
		p := PlanOf(factsOf(t, c.facts...), c.resource)
		var lines []string
		for _, line := range p.Lines {
			lines = append(lines, strings.ReplaceAll(line.String(), "'", ""))
		}
		assert.Equal(t, c.want, strings.Join(lines, "; "), name)
		assert.Equal(t, c.want == "", len(p.Changes) == 0, name)
	}
}

func TestSwapGoesOffOnlyIfItFits(t *testing.T) {
	turnsOff := func(facts ...string) bool {
		return slices.Contains(PlanOf(factsOf(t, facts...), SwapOff{}).Lines, script.TurnSwapOff())
	}
	assert.False(t, turnsOff("memory-available|1000"))
	assert.True(t, turnsOff("memory-available|1000", "swap|/a 500 -2"))
	assert.False(t, turnsOff("memory-available|1000", "swap|/a 500 -2", "swap|/dev/zram0 450 100"))
	assert.Empty(t, PlanOf(factsOf(t), SwapAllowed{}).Changes)
	assert.NotEmpty(t, PlanOf(factsOf(t, "file|644 abc "+swapDropIn), SwapAllowed{}).Changes)
}

// factsOf parses lines in which | stands for a tab.
func factsOf(t *testing.T, lines ...string) *facts.Facts {
	t.Helper()
	parsed, err := facts.Parse(strings.ReplaceAll(strings.Join(lines, "\n"), "|", "\t"))
	require.NoError(t, err)
	return &parsed
}
