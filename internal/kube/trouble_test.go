package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestPodTroubleAsksForNoMoreThanItNeeds(t *testing.T) {
	requests := make(chan string, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		requests <- r.URL.Path + " " + query.Get("fieldSelector") + " " + query.Get("limit")
		var pod corev1.Pod
		pod.Namespace, pod.Name, pod.Status.Phase = "shop", "second", corev1.PodPending
		var page corev1.PodList
		if query.Get("continue") == "" {
			pod.Name, page.Continue = "first", "more"
		}
		page.Items = []corev1.Pod{pod, {}}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	}))
	defer server.Close()
	client, err := New(&clientcmdapi.Config{
		CurrentContext: "c", Contexts: map[string]*clientcmdapi.Context{"c": {Cluster: "c"}},
		Clusters: map[string]*clientcmdapi.Cluster{"c": {Server: server.URL}},
	}, nil)
	require.NoError(t, err)

	named := func(pod *corev1.Pod) bool { return pod.Name != "" }
	for request, ask := range map[string]func() string{
		"/api/v1/pods spec.nodeName=till-1 500": func() string { return client.PodTroubleOn(t.Context(), "till-1", named) },
		"/api/v1/namespaces/shop/pods  500":     func() string { return client.PodTroubleIn(t.Context(), "shop", named) },
	} {
		assert.Equal(t, "\npod shop/first: Pending\npod shop/second: Pending", ask())
		for len(requests) > 0 {
			assert.Equal(t, request, <-requests)
		}
	}
}
