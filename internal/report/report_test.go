package report_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/internal/report"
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
