package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// asProgram, if set, has the test's binary be yurtfleet, for what only a process of its own can show.
const asProgram = "YURTFLEET_TEST_AS_PROGRAM"

// beProgram returns only if the binary is to run the tests.
func beProgram() {
	switch os.Getenv(asProgram) {
	case "plain":
		main()
	case "panics":
		defer reportCrash()
		panic("a bug")
	case "dies":
		prepareForCrash()
		go func() { panic("in a library's goroutine") }()
		select {}
	}
}

func program(t *testing.T, how string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "env", append([]string{"--default-signal", os.Args[0]}, args...)...)
	command.Env = append(os.Environ(), asProgram+"="+how)
	return command
}

func TestOutputThatIsLostFailsTheCommand(t *testing.T) {
	server := sshd.Start(t)
	inventory := fleet(t, [4]*sshd.Server{server, server, server, server})
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	for _, line := range []string{"exec -- echo hello", "exec --fold -- echo hello", "-o json exec -- true", "validate -o json", "validate", "version", "--help"} {
		var stderr strings.Builder
		assert.Equal(t, 1, execute(t.Context(), append([]string{"-i", inventory}, strings.Fields(line)...), nil, full, &stderr), line)
		assert.Equal(t, 1, strings.Count(stderr.String(), "no space left"), "%s: %s", line, &stderr)
	}
	assert.Zero(t, execute(t.Context(), []string{"-i", inventory, "exec", "--", "true"}, nil, full, io.Discard), "nothing is lost of no output")
}

func TestSignals(t *testing.T) {
	server := sshd.Start(t)
	inventory := fleet(t, [4]*sshd.Server{server})
	for name, c := range map[string]struct {
		signals []os.Signal
		status  int
		last    string
	}{
		"SIGTERM":      {[]os.Signal{syscall.SIGTERM}, exitInterrupted, `"type":"summary"`},
		"SIGHUP twice": {[]os.Signal{syscall.SIGHUP, syscall.SIGHUP}, exitInterrupted, `"type":"summary"`},
		"SIGQUIT":      {[]os.Signal{syscall.SIGQUIT}, exitFailed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			command := program(t, "plain", "-i", inventory, "-o", "json", "exec", "--host", "m", "--", "sleep", "5")
			pipe, err := command.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, command.Start())
			stdout := bufio.NewReader(pipe)
			_, err = stdout.ReadString('\n') // the step has started
			require.NoError(t, err)
			for _, signal := range c.signals {
				require.NoError(t, command.Process.Signal(signal))
			}
			rest, _ := io.ReadAll(stdout)
			_ = command.Wait() // the status is checked below
			assert.Equal(t, c.status, command.ProcessState.ExitCode())
			assert.Contains(t, string(rest), c.last)
		})
	}
}

func TestNoCrashPassesForBadUsage(t *testing.T) {
	panics := program(t, "panics")
	output, _ := panics.CombinedOutput()
	assert.Equal(t, exitFailed, panics.ProcessState.ExitCode())
	assert.Contains(t, string(output), "yurtfleet has crashed: a bug")

	dies := program(t, "dies")
	_ = dies.Run() // the status is checked below
	assert.Equal(t, syscall.SIGABRT, dies.ProcessState.Sys().(syscall.WaitStatus).Signal())
}
