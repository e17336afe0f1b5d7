package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

// Bundle implements Reporter.
func (t *Text) Bundle(path, result string, artifacts []artifact.Artifact) {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligned, "KIND\tNAME\tVERSION\tARCH\tSIZE")
	var total int64
	for _, a := range artifacts {
		fmt.Fprintf(aligned, "%s\t%s\t%s\t%s\t%s\n", a.Kind, a.Name, a.Version, cmp.Or(a.Arch, "-"), formatSize(a.Size()))
		total += a.Size()
	}
	_ = aligned.Flush() // into a strings.Builder
	t.write(t.out, fmt.Sprintf("%s%s: %d artifacts %s, %s\n", &text, path, len(artifacts), result, formatSize(total)))
}

// Bundle implements Reporter. The artifacts are as in the manifest.
func (j *JSON) Bundle(path, result string, artifacts []artifact.Artifact) {
	j.write(struct {
		Type      string              `json:"type"`
		Path      string              `json:"path"`
		Result    string              `json:"result"`
		Artifacts []artifact.Artifact `json:"artifacts"`
	}{"bundle", path, result, artifacts})
}
