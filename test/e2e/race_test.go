//go:build linux && race

package e2e

const raceFlag = "-race=true"
