//go:build linux

package lab

import (
	"os"
	"strings"
)

type mount struct {
	root, point, fsType string
	options             []string
}

func readMounts() ([]mount, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	return parseMounts(string(table)), err
}

func parseMounts(table string) []mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var mounts []mount
	for line := range strings.Lines(table) {
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) >= 5 && len(what) >= 2 {
			mounts = append(mounts, mount{unescape(where[3]), unescape(where[4]), what[0], strings.Split(what[len(what)-1], ",")})
		}
	}
	return mounts
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
