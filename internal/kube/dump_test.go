package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestDumpJoinsThePages(t *testing.T) {
	const page = `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"continue": %q}, "items": [{"metadata": {"name": %q,
		"managedFields": [{}], "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "secret"}}}]}`
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.FormValue("limit"))
		if r.FormValue("continue") == "" {
			fmt.Fprintf(w, page, "more", "a")
		} else {
			fmt.Fprintf(w, page, "", "b")
		}
	}))
	defer api.Close()
	client, err := connect(nil, &rest.Config{Host: api.URL})
	require.NoError(t, err)
	text, err := client.Dump(t.Context(), "/api/v1/nodes")
	require.NoError(t, err)
	assert.YAMLEq(t, `{apiVersion: v1, kind: NodeList, metadata: {continue: ""}, items: [
		{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {}}}, {apiVersion: v1, kind: Node, metadata: {name: b, annotations: {}}}]}`, string(text))
}
