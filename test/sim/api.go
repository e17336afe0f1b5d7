package sim

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// serve answers on one connection. It has no authorization: all but a wrong token may do anything.
func (c *Cluster) serve(conn net.Conn, certificate, key string) {
	pair := must(tls.X509KeyPair([]byte(certificate), []byte(key)))
	config := &tls.Config{Certificates: []tls.Certificate{pair}, CurvePreferences: []tls.CurveID{tls.X25519}, SessionTicketsDisabled: true}
	server := &http.Server{Handler: http.HandlerFunc(c.handle), ErrorLog: log.New(io.Discard, "", 0)}
	_ = server.Serve(&oneConn{conn: tls.Server(conn, config)}) // it returns at once, and the connection goes on
}

// A request is for a resource, or for one object if it has a name.
type request struct {
	*http.Request
	body                                 []byte
	groupVersion, kind                   string
	resource, namespace, name, remainder string
	labels                               labels.Selector
	fields                               fields.Selector
}

func parseRequest(r *http.Request) *request {
	body, _ := io.ReadAll(r.Body) // what is cut short will not parse
	q := &request{Request: r, body: body}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 1:
		q.groupVersion, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 2:
		q.groupVersion, parts = parts[1]+"/"+parts[2], parts[3:]
	default:
		return q
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		q.namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	q.resource, q.name, q.remainder = parts[0], parts[1], parts[2]
	q.labels = must(labels.Parse(r.URL.Query().Get("labelSelector")))
	q.fields = must(fields.ParseSelector(r.URL.Query().Get("fieldSelector")))
	return q
}

func (q *request) matches(o *object) bool {
	if q.namespace != "" && q.namespace != o.GetNamespace() {
		return false
	}
	values := fields.Set{}
	for _, requirement := range q.fields.Requirements() {
		path := requirement.Field
		if path == "source" { // an Event's
			path = "source.component"
		}
		values[requirement.Field] = field(o, strings.Split(path, ".")...)
	}
	return q.fields.Matches(values) && (q.labels.Empty() || q.labels.Matches(labels.Set(o.GetLabels())))
}

func (q *request) notFound() *apierrors.StatusError {
	return apierrors.NewNotFound(schema.GroupResource{Resource: q.resource}, q.name)
}

func (c *Cluster) handle(w http.ResponseWriter, r *http.Request) {
	q := parseRequest(r)
	time.Sleep(c.delayOf(q))
	w.Header().Set("Content-Type", "application/json")
	answer, refusal := c.answer(q)
	if refusal != nil {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		answer = status
	}
	if watcher, is := answer.(*watcher); is {
		watcher.stream(w)
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}

func (c *Cluster) answer(q *request) (any, *apierrors.StatusError) {
	defer c.world.lock()()
	c.world.requests = append(c.world.requests, Request{Method: q.Method, Resource: q.resource})
	if token, given := strings.CutPrefix(q.Header.Get("Authorization"), "Bearer "); given && !c.hasToken(token) {
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
	if !c.isUp() {
		return nil, apierrors.NewServiceUnavailable("etcd has no quorum")
	}
	if slices.Contains(c.refused, q.Method+" "+q.resource) {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: q.resource}, q.name, errors.New("the test says so"))
	}
	switch q.URL.Path {
	case "/readyz":
		return "ok", nil
	case "/version":
		return version.Info{GitVersion: "v" + c.version, Major: "1", Minor: strings.Split(c.version, ".")[1]}, nil
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case "/apis":
		return c.groups(), nil
	}
	resources := c.resources(q.groupVersion)
	if q.resource == "" && resources != nil {
		return metav1.APIResourceList{GroupVersion: q.groupVersion, APIResources: resources}, nil
	}
	i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Name == q.resource })
	if i < 0 {
		return nil, q.notFound()
	}
	q.kind = resources[i].Kind
	if q.Method != http.MethodGet {
		return c.write(q)
	}
	if q.remainder == "log" {
		return "CoreDNS-simulated", nil
	}
	if q.name == "" {
		return c.listOrWatch(q), nil
	}
	if found := c.get(q.resource, q.namespace, q.name); found != nil {
		return found, nil
	}
	return nil, q.notFound()
}

func (c *Cluster) matching(q *request) []*object {
	return slices.DeleteFunc(c.list(q.resource), func(o *object) bool { return !q.matches(o) })
}

func (c *Cluster) listOrWatch(q *request) any {
	if q.URL.Query().Get("watch") == "true" {
		return c.watch(q)
	}
	items := append([]*object{}, c.matching(q)...)
	c.world.requests[len(c.world.requests)-1].Items = len(items)
	return map[string]any{
		"apiVersion": q.groupVersion, "kind": q.kind + "List", "items": items,
		"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(c.world.serial)},
	}
}
