package script

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachWrapperNamesAFunctionOfItsOwn(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	calls := regexp.MustCompile(`\bcall\(([^,)]*)`)
	wrappers := map[string]string{}
	for _, file := range files {
		if file == "script.go" || file == "programs.go" || strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for wrapper := range strings.SplitSeq(string(source), "\nfunc ") {
			for _, match := range calls.FindAllStringSubmatch(wrapper, -1) {
				name := strings.Trim(match[1], `"`)
				assert.Contains(t, Text(call(name)), "\n"+name+"() ", "%s: the library has no function %s", file, name)
				assert.Contains(t, []string{"", wrapper}, wrappers[name], "%s has two wrappers", name)
				wrappers[name] = wrapper
			}
		}
	}
	assert.Contains(t, wrappers, "put_file")
}

func TestArguments(t *testing.T) {
	for want, line := range map[string]Line{
		"put_file /f 4755 x u:g":     PutFile("/f", 0o4755, "x", "u:g"),
		"put_artifact /f s":          PutArtifact("/f", "s", 0o755, ""),
		"put_artifact /f s 755 0:0":  PutArtifact("/f", "s", 0o755, "0:0"),
		"encoded read_file /f":       Encoded(ReadFile("/f")),
		"fence i h 20 b t":           Fence(Lease{ID: "i", Holder: "h", Term: 20 * time.Second}, "b", "t"),
		"run_hook 2 c r u A=1":       RunHook(Hook{Timeout: 1500 * time.Millisecond, Check: "c", Run: "r", Undo: "u", Variables: []string{"A=1"}}),
		"stop_containers s a:30 b:0": StopContainers("s", Stop{"a", 30 * time.Second}, Stop{ID: "b"}),
		"remove_etcd_member s ff":    RemoveEtcdMember("s", 255),
	} {
		assert.Equal(t, want, strings.ReplaceAll(line.String(), "'", ""))
	}
}

func TestRunsOfFilesOrMarksShareAWrite(t *testing.T) {
	var calls []string
	for _, line := range shareWrites([]Line{
		Mark("a", "1"), ClaimUnit("u"), PutFile("/f", 0o644, "", ""), SaveReference("/f"), PutArtifact("/p", "s", 0o755, ""),
		Mark("b", "2"), Mark("c", "3"), PutFile("/g", 0o644, "", ""),
	}) {
		calls = append(calls, strings.TrimSpace(strings.ReplaceAll(line.String(), "'", "")))
	}
	assert.Equal(t, []string{
		"mark a 1", "claim_unit u", "claim_ahead /f /var/lib/yurtfleet/kept/f /p", "put_file /f 644", "keep /f", "put_artifact /p s",
		"hold_entries", "mark b 2", "mark c 3", "write_entries", "put_file /g 644",
	}, calls)
}
