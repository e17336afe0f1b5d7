package report

import (
	"cmp"
	"encoding/xml"
	"strconv"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// JUnit renders a finished run as XML, with a test case for each host, and one for the play's own error. If the run
// passed, its unreachable hosts were allowed, and count as skipped.
func (r *Record) JUnit(command string, summary plays.Summary, err error, passed bool) []byte {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	suite := junitSuite{
		Name: command, Time: seconds(time.Since(r.started)), Timestamp: r.started.UTC().Format("2006-01-02T15:04:05"),
	}
	taken := map[string]int{}
	for _, h := range summary.Hosts {
		span := r.spans[h.Name]
		c := junitCase{Name: Printable(h.Name), Class: command + " " + string(h.Host.Role), Time: seconds(span[1].Sub(span[0]))}
		taken[h.Name]++
		if taken[h.Name] > 1 { // one address at several sites; CI would show only one of them
			c.Name += " #" + strconv.Itoa(taken[h.Name])
		}
		problem := &junitProblem{
			Type: string(h.Result), Message: Printable(cmp.Or(firstLine(h.Err), string(h.Result))),
			Text: Printable(message(h.Err)),
		}
		if h.Step != "" {
			problem.Message = Printable(h.Step) + ": " + problem.Message
		}
		switch {
		case h.Result == playbook.Skipped || h.Result == playbook.Unreachable && passed:
			c.Skipped, suite.Skipped = problem, suite.Skipped+1
		case h.Result == playbook.Unreachable:
			c.Error, suite.Errors = problem, suite.Errors+1
		case isFailure(h.Result):
			c.Failure, suite.Failures = problem, suite.Failures+1
		}
		suite.Cases = append(suite.Cases, c)
	}
	if err != nil || len(suite.Cases) == 0 {
		c := junitCase{Name: "the run", Class: command, Time: suite.Time}
		if err != nil {
			c.Error = &junitProblem{Type: "error", Message: Printable(firstLine(err)), Text: Printable(err.Error())}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Tests = len(suite.Cases)
	text, _ := xml.MarshalIndent(struct { // plain structs
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return []byte(xml.Header + string(text) + "\n")
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }
