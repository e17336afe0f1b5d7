package report_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/report"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"Köln\t東京\r\n":      "Köln\t東京\n",
		"\x1b[2J\r\x00\x7f": `\x1b[2J\r\x00\x7f`,
		"\u009b\u202e":      `\u009b\u202e`,
		"\x9b":              "\ufffd",
	} {
		assert.Equal(t, want, report.Printable(text))
	}
}

func failedHost() plays.HostSummary {
	return plays.HostSummary{
		Name: "till", Host: inventory.Host{Address: "10.0.0.1", Role: inventory.Edge, Pool: "shop"},
		Outcome: playbook.Outcome{Result: playbook.RolledBack, Step: "join", Err: errors.New("no\nhint: retry")},
	}
}

func TestJSONFieldNames(t *testing.T) {
	host := failedHost()
	host.Login = &plays.Login{User: "pi", Port: 22, Jump: "gw"}
	host.Command = &plays.CommandResult{Truncated: true}
	host.Node = &plays.NodeStatus{Name: "till", Ready: true, Version: "v1", IP: "10.0.0.2", Pool: "shop", Autonomy: "forever", Hub: "up"}
	var out strings.Builder
	report.NewJSON(&out).Summary(plays.Summary{Hosts: []plays.HostSummary{host}, Unlisted: []plays.NodeStatus{{Name: "stray"}}}, errors.New("bad"))
	assert.JSONEq(t, `{"type":"summary","error":"bad","unlisted":[{"name":"stray","ready":false,"version":"","ip":""}],"hosts":[{
		"name":"till","address":"10.0.0.1","role":"edge","pool":"shop","result":"rolled-back","step":"join","error":"no\nhint: retry",
		"user":"pi","port":22,"jump":"gw","exitCode":0,"stdout":"","stderr":"","truncated":true,
		"node":{"name":"till","ready":true,"version":"v1","ip":"10.0.0.2","pool":"shop","autonomy":"forever","hub":"up"}}]}`, out.String())

	out.Reset()
	report.NewJSON(&out).Event(playbook.Event{Kind: playbook.Finished, Target: "till", Step: "join", Message: "m", Took: 1500 * time.Millisecond, Result: playbook.Failed, Err: errors.New("no")})
	assert.JSONEq(t, `{"type":"finished","time":"T","target":"till","step":"join","message":"m","seconds":1.5,"result":"failed","error":"no"}`,
		regexp.MustCompile(`\d{4}-[\d-]+T[\d:.]+Z`).ReplaceAllString(out.String(), "T"))
}

func TestTextSummaryNamesHostStepAndCause(t *testing.T) {
	var out, errOut strings.Builder
	report.NewText(&out, &errOut, false).Summary(plays.Summary{Hosts: []plays.HostSummary{failedHost()}}, nil)
	assert.Equal(t, "NAME  ADDRESS   ROLE  POOL  RESULT\ntill  10.0.0.1  edge  shop  rolled-back\n", out.String())
	assert.Equal(t, "error: till: join: no\n  hint: retry\n", errOut.String())
}

func TestErrorsThatDifferOnlyInTheHostAreToldOnce(t *testing.T) {
	hosts := []plays.HostSummary{failedHost()}
	for i := range 14 {
		address := fmt.Sprint("10.1.0.", i)
		hosts = append(hosts, plays.HostSummary{
			Name: fmt.Sprint("e", i), Host: inventory.Host{Address: address},
			Outcome: playbook.Outcome{Result: playbook.Unreachable, Step: "connect", Err: errors.New("dial " + address + ":22: no route")},
		})
	}
	var errOut strings.Builder
	report.NewText(io.Discard, &errOut, false).Summary(plays.Summary{Hosts: hosts}, nil)
	assert.Equal(t, `error: 14 hosts (e0, e1, e2, e3, e4, e5, e6, e7, e8, e9, e10, e11 and 2 more): connect: dial ${address}:22: no route
error: till: join: no
  hint: retry
`, errOut.String())
}

func TestClosingNamesEachSlowStepOnce(t *testing.T) {
	record := report.NewRecord()
	for i, step := range []string{"a", "b", "c", "d", "d"} {
		record.Event(playbook.Event{Kind: playbook.StepDone, Target: fmt.Sprint("e", i), Step: step, Took: time.Duration(i) * time.Second})
	}
	assert.Regexp(t, `^1 host in \w+: 1 rolled-back\nslowest: 4s d on e4\n +2s c on e2\n +1s b on e1\n$`, record.Recap(plays.Summary{Hosts: []plays.HostSummary{failedHost()}}))
}

func TestOnlyTheNewestLogsAreKept(t *testing.T) {
	folder := t.TempDir()
	names := []string{"0-notes.log"}
	for i := range 105 {
		names = append(names, fmt.Sprintf("20200101-000000-apply-%03d.log", i))
	}
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	log, err := report.NewLogIn(folder, "apply", "title")
	require.NoError(t, err)
	log.Close(plays.Summary{}, errors.New("the host said password=hunter2"), 1)
	left, _ := filepath.Glob(filepath.Join(folder, "*"))
	require.Len(t, left, 101)
	assert.Equal(t, []string{names[0], names[7]}, []string{filepath.Base(left[0]), filepath.Base(left[1])})
	text, err := os.ReadFile(log.Path())
	require.NoError(t, err)
	assert.Regexp(t, `^\S+  title\nerror: the host said password=\*\*\*\nexit status 1\n$`, string(text))
}
