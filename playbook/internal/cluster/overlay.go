package cluster

import (
	"maps"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Merge lays the user's settings for a component over ours, table by table.
func Merge(ours, users inventory.Overlay) inventory.Overlay {
	merged := inventory.Overlay{}
	maps.Copy(merged, ours)
	for key, value := range users {
		if ourTable, usersTable := table(merged[key]), table(value); ourTable != nil && usersTable != nil {
			value = Merge(ourTable, usersTable)
		}
		merged[key] = value
	}
	return merged
}

func table(value any) inventory.Overlay {
	switch value := value.(type) {
	case inventory.Overlay:
		return value
	case map[string]any:
		return value
	}
	return nil
}
