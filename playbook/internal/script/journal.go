// The journal, transactions and their undo: journal.sh, timer.sh, undo.sh and seal.sh.

package script

import (
	"slices"
	"time"
)

// Begin waits for any other script that changes the host, and names the step that the next entries belong to.
func Begin(step string) Line { return call("begin", step) }

// MakeState makes yurtfleet's folder.
func MakeState() Line { return call("make_state") }

// HoldEntries lets the claims up to WriteEntries share one write.
func HoldEntries() Line { return call("hold_entries") }

// WriteEntries writes the entries that were held.
func WriteEntries() Line { return call("write_entries") }

// Mark records a value in the journal.
func Mark(key, value string) Line {
	line := call("mark", key, value)
	line.isMark = true
	return line
}

// Commit ends the open transaction.
func Commit() Line { return call("commit") }

// ReplaceJournal writes the journal and its copy anew.
func ReplaceJournal(entries string) Line { return call("replace_journal", entries) }

// OpenTransaction opens a transaction, before its first change.
func OpenTransaction(id string) Line { return call("open_transaction", id) }

// RequireTransaction fails if the timer has undone the transaction.
func RequireTransaction(id string) Line { return call("require_transaction", id) }

// ArmTimer starts the unit that undoes an abandoned transaction.
func ArmTimer(unit string, program Line) Line { return call("arm_timer", unit, Text(program)) }

// RunTimer is the program of the timer's unit.
func RunTimer(id string, after time.Duration) Line { return call("run_timer", id, seconds(after)) }

// HoldTimer keeps the timer from going off while the script runs.
func HoldTimer() Line { return call("hold_timer") }

// BeginCustom notes that the step is one of the user's files or hooks.
func BeginCustom() Line { return call("begin_custom") }

// Undo undoes the journal's entries, the last one first.
func Undo(scope Scope) Line { return call("undo", string(scope)) }

// A Scope is how much of the journal Undo takes back.
type Scope string

// The scopes: everything, what follows the last commit, or the current step.
const (
	UndoAll  Scope = "all"
	UndoOpen Scope = "open"
	UndoStep Scope = "step"
)

// Batch makes the claims share one write of the journal.
func Batch(claims ...[]Line) []Line {
	return slices.Concat([]Line{HoldEntries()}, slices.Concat(claims...), []Line{WriteEntries()})
}

// shareWrites lets a run of marks, or of files, share one write of the journal, as each write costs two syncs.
func shareWrites(lines []Line) (shared []Line) {
	for len(lines) > 0 {
		run := lines[:1]
		for len(run) < len(lines) && lines[0].isLike(lines[len(run)]) {
			run = lines[:len(run)+1]
		}
		lines = lines[len(run):]
		switch {
		case len(run) == 1:
			shared = append(shared, run...)
		case run[0].isMark:
			shared = append(shared, Batch(run)...)
		default:
			shared = append(append(shared, claimAhead(run)), run...)
		}
	}
	return shared
}

func (l Line) isLike(other Line) bool {
	return (l.isMark && other.isMark) || (l.puts != "" && other.puts != "")
}

func claimAhead(puts []Line) Line {
	paths := make([]string, len(puts))
	for i, line := range puts {
		paths[i] = line.puts
	}
	return call("claim_ahead", paths...)
}

// putting notes that all that the line does is to replace the file.
func (l Line) putting(path string) Line {
	l.puts = path
	return l
}
