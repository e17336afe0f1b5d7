package node

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFileSetPlans(t *testing.T) {
	facts := &Facts{
		Journal: Journal{Marks: ParseMarks(map[MarkKey]string{"file /a": "set", "file /key": "set secret", "file /b": "another", "file /c": givenBack})},
		Files:   map[string]FileState{"/a": {Mode: 0o644, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("a")))}},
		Owners:  parseOwners([]string{"7:8:me:us\t/a"}),
	}
	planFor := func(files ...SetFile) plan { return planOf(facts, FileSet{Name: "set", Files: files}) }

	for owner, drifted := range map[string]bool{"me": false, "7:us": false, "me:8": false, "me:them": true, "": true} {
		assert.Equal(t, drifted, len(planFor(SetFile{Path: "/a", Content: "a", Mode: 0o644, Owner: owner}).changes) > 1, owner)
	}
	empty := planFor()
	assert.Equal(t, []string{"give back /a", "give back /key"}, empty.changes)
	assert.Equal(t, []bool{false, true}, []bool{empty.edits[0].secret, empty.edits[1].secret})
	assert.True(t, planFor(SetFile{Path: "/key", Content: "public now", Mode: 0o644}).edits[1].secret, "the old text is still a secret")
}
