package resource

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func TestReferenceCopies(t *testing.T) {
	file := FileWithReference{Path: "/f", Content: "x"}
	current := "file|644 " + File(file).state().SHA256 + " "
	reference, original := current+facts.ReferenceFolder+"/f", current+"/f"
	verified := Service{Unit: "u", Parts: Group{ReferenceCopy{Path: "/f"}}, Verify: script.HastenHub()}
	for name, c := range map[string]struct {
		resource Resource
		facts    []string
		want     string
	}{
		"as kept":           {ReferenceCopy{Path: "/f"}, []string{reference, original}, ""},
		"never kept":        {ReferenceCopy{Path: "/f"}, []string{original}, ""},
		"deleted":           {ReferenceCopy{Path: "/f"}, []string{reference}, "restore_kept /f"},
		"edited":            {ReferenceCopy{Path: "/f"}, []string{reference, "file|644 0 /f"}, "restore_kept /f"},
		"another mode":      {ReferenceCopy{Path: "/f"}, []string{reference, strings.Replace(original, "644", "666", 1)}, "restore_kept /f"},
		"its own way back":  {ReferenceCopy{Path: "/f", Restore: script.TurnSwapOff()}, []string{reference}, "turn_swap_off"},
		"current file":      {file, []string{reference, original}, ""},
		"edited file":       {file, []string{reference, "file|644 0 /f"}, "put_file /f 644 x; keep /f"},
		"outdated file":     {file, []string{"file|644 0 " + facts.ReferenceFolder + "/f", "file|644 0 /f"}, "put_file /f 644 x; keep /f"},
		"verified restart":  {verified, []string{reference}, "claim_unit u; restore_kept /f; start_unit u restart; hasten_hub"},
		"nothing to verify": {verified, []string{reference, original, "unit|u active,enabled"}, ""},
	} {
		var lines []string
		for _, line := range PlanOf(factsOf(t, c.facts...), c.resource).Lines {
			lines = append(lines, strings.ReplaceAll(line.String(), "'", ""))
		}
		assert.Equal(t, c.want, strings.Join(lines, "; "), name)
	}
	assert.Equal(t, []string{"/f"}, factsOf(t, reference, original, "file|644 0 /g").ReferencePaths())
}
