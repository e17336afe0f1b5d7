package preflight

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// An inspection is the output of inspect.sh, which runs only before a join or a conversion.
type inspection struct {
	values map[string][]string
	// The host read its clock between these two times of the workstation's.
	asked, answered time.Time
}

func inspect(ctx context.Context, n *node.Node, needs []spaceNeed) (inspection, error) {
	var folders []string
	for _, need := range needs {
		folders = append(folders, need.folder)
	}
	asked := time.Now()
	output, err := n.Query(ctx, script.Inspect(n.Runtime().Socket, folders...))
	if err != nil {
		return inspection{}, fmt.Errorf("inspect the host: %w", err)
	}
	return inspection{values: facts.ParseValues(string(output)), asked: asked, answered: time.Now()}, nil
}

func (i inspection) text(key string) string { return strings.Join(i.values[key], "\n") }

// number returns a numeric value, and whether the host reported one.
func (i inspection) number(key string) (value int64, ok bool) {
	value, err := strconv.ParseInt(i.text(key), 10, 64)
	return value, err == nil
}
