package kube

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

var errStarting = errors.New("the API server is still starting")

// awaitingRoles is a RoundTripper that turns a starting API server's 403 into an error, so that the request is resent.
// An API server refuses everyone between listening and loading its RBAC roles.
type awaitingRoles struct{ next http.RoundTripper }

func (a awaitingRoles) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusForbidden || !a.isStarting(request) {
		return response, err
	}
	_ = response.Body.Close() // it is dropped unread
	return nil, errStarting
}

func (a awaitingRoles) isStarting(refused *http.Request) bool {
	probe := refused.Clone(refused.Context()) // with its credentials
	probe.Method, probe.Body, probe.GetBody, probe.ContentLength = http.MethodGet, nil, nil, 0
	// Impersonation may be what was refused.
	maps.DeleteFunc(probe.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-") })
	probe.URL = refused.URL.ResolveReference(&url.URL{Path: "/readyz"})
	response, err := a.next.RoundTrip(probe)
	if err != nil {
		return true
	}
	defer response.Body.Close()
	// Even /readyz needs a role, so a 403 here means that the roles are not loaded.
	return response.StatusCode == http.StatusForbidden || response.StatusCode >= http.StatusInternalServerError
}
