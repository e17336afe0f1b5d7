package kube

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// helm returns Helm's way to the API. It shares our connection, or Helm would open one for each object of a chart.
func (c *Client) helm(namespace string) (*action.Configuration, error) {
	early := &earlyAnswers{next: c.transport}
	access := &helmAccess{
		config:    &rest.Config{Host: c.config.Host, Transport: early, QPS: c.config.QPS, UserAgent: FieldManager, WarningHandler: rest.NoWarnings{}},
		namespace: namespace, discovery: memory.NewMemCacheClient(c.typed.Discovery()),
	}
	helm := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := helm.Init(access, namespace, "secret"); err != nil {
		return nil, err
	}
	helm.KubeClient = helmClient{helm.KubeClient.(*helmkube.Client), early} // the only kind that Init makes
	return helm, nil
}

// helmAccess stands in for a kubeconfig file.
type helmAccess struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
}

func (h *helmAccess) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h *helmAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

func (h *helmAccess) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(h.discovery), nil
}

func (h *helmAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(),
		&clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: h.namespace}})
}

// helmClient makes requests side by side that Helm's own makes in turn, at a round trip or two for each object.
// Helm passes it no context: an install or upgrade that is cancelled returns without waiting for it.
type helmClient struct {
	*helmkube.Client
	early *earlyAnswers
}

// Build also looks the objects up, as Helm's next move is to ask who owns each.
func (h helmClient) Build(manifest io.Reader, validate bool) (helmkube.ResourceList, error) {
	objects, err := h.Client.Build(manifest, validate)
	if err != nil || len(objects) < 2 { // a CRD or a hook comes alone, and is not asked about
		return objects, err
	}
	return objects, Each(context.Background(), objects, h.early.lookUp)
}

// Update keeps the order of the kinds, as Helm does when it creates objects, and then deletes those that are left over.
func (h helmClient) Update(originals, targets helmkube.ResourceList, options ...helmkube.ClientUpdateOption) (*helmkube.Result, error) {
	var mu sync.Mutex
	var all helmkube.Result
	update := func(from, to helmkube.ResourceList) error {
		some, err := h.Client.Update(from, to, options...)
		mu.Lock()
		defer mu.Unlock()
		all.Created, all.Updated, all.Deleted = append(all.Created, some.Created...), append(all.Updated, some.Updated...), append(all.Deleted, some.Deleted...)
		return err
	}
	for _, ofOneKind := range runsOfKinds(targets) {
		err := Each(context.Background(), ofOneKind, func(_ context.Context, target *resource.Info) error {
			one := helmkube.ResourceList{target}
			return update(originals.Intersect(one), one)
		})
		if err != nil {
			return &all, err
		}
	}
	return &all, update(originals.Difference(targets), nil)
}

// runsOfKinds cuts the list wherever the kind changes.
func runsOfKinds(objects helmkube.ResourceList) (runs []helmkube.ResourceList) {
	for len(objects) > 0 {
		kind := objects[0].Mapping.GroupVersionKind
		end := slices.IndexFunc(objects, func(other *resource.Info) bool { return other.Mapping.GroupVersionKind != kind })
		if end < 0 {
			end = len(objects)
		}
		runs, objects = append(runs, objects[:end]), objects[end:]
	}
	return runs
}

// earlyAnswers is a RoundTripper that holds the answers to reads that are about to be made. Each is given once, and any write drops them all.
type earlyAnswers struct {
	next http.RoundTripper
	held sync.Map // from a URL to a response, as bytes
}

// lookUp leaves any refusal for Helm to meet, and to explain.
func (e *earlyAnswers) lookUp(ctx context.Context, object *resource.Info) error {
	url := object.Client.Get().NamespaceIfScoped(object.Namespace, object.Namespaced()).Resource(object.Mapping.Resource.Resource).Name(object.Name).URL().String()
	if _, isHeld := e.held.Load(url); isHeld || object.Name == "" {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: e.next}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := httputil.DumpResponse(response, true)
	if err == nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotFound) {
		e.held.Store(url, answer)
	}
	return err
}

func (e *earlyAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		e.held.Clear()
	} else if answer, isHeld := e.held.LoadAndDelete(request.URL.String()); isHeld {
		return http.ReadResponse(bufio.NewReader(bytes.NewReader(answer.([]byte))), request)
	}
	return e.next.RoundTrip(request)
}
