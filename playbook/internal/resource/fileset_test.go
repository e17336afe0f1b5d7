package resource

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

func TestFileSetPlans(t *testing.T) {
	host := &facts.Facts{
		Journal: facts.Journal{Marks: facts.ParseMarks(map[facts.MarkKey]string{"file /a": "set", "file /key": "set secret", "file /b": "another", "file /c": givenBack})},
		Files:   map[string]facts.FileState{"/a": {Mode: 0o644, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("a")))}},
		Owners:  factsOf(t, "owner|7:8:me:us|/a").Owners,
	}
	planFor := func(files ...SetFile) Plan { return PlanOf(host, FileSet{Name: "set", Files: files}) }

	for owner, drifted := range map[string]bool{"me": false, "7:us": false, "me:8": false, "me:them": true, "": true} {
		assert.Equal(t, drifted, len(planFor(SetFile{Path: "/a", Content: "a", Mode: 0o644, Owner: owner}).Changes) > 1, owner)
	}
	empty := planFor()
	assert.Equal(t, []string{"give back /a", "give back /key"}, empty.Changes)
	assert.Equal(t, []bool{false, true}, []bool{empty.Edits[0].Secret, empty.Edits[1].Secret})
	assert.True(t, planFor(SetFile{Path: "/key", Content: "public now", Mode: 0o644}).Edits[1].Secret, "the old text is still a secret")
}
