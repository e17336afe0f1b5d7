package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// An object is never edited once it is stored.
type object = unstructured.Unstructured

// A Cluster is the objects behind a simulated API.
type Cluster struct {
	world   *World
	ca      authority
	version string
	members []*Host
	// objects are by resource, and then by namespace and name.
	objects map[string]map[string]*object
	history []change
	// refused has "METHOD RESOURCE" for the requests that are forbidden.
	refused []string
	// delays are by "METHOD RESOURCE" too, which may end in "/SUBRESOURCE".
	delays  map[string]time.Duration
	changed chan struct{} // closed and replaced at each change
}

type change struct {
	Type     watch.EventType `json:"type"`
	Object   *object         `json:"object"`
	resource string
	version  int
}

func (w *World) newCluster(ca authority, version string) *Cluster {
	c := &Cluster{world: w, ca: ca, version: version, objects: map[string]map[string]*object{}, delays: map[string]time.Duration{}, changed: make(chan struct{})}
	w.clusters[ca.certificate] = c
	return c
}

// Cluster returns the one whose CA the host has, or nil.
func (h *Host) Cluster() *Cluster {
	defer h.world.lock()()
	return h.cluster()
}

// Names lists the objects of a resource, as NAME or NAMESPACE/NAME.
func (c *Cluster) Names(resource string) (names []string) {
	defer c.world.lock()()
	for _, key := range slices.Sorted(maps.Keys(c.objects[resource])) {
		names = append(names, strings.TrimPrefix(key, "/"))
	}
	return names
}

// Get fills in an object, and reports whether there is one.
func (c *Cluster) Get(resource, namespace, name string, into any) bool {
	defer c.world.lock()()
	found := c.get(resource, namespace, name)
	if found != nil {
		convert(found, into)
	}
	return found != nil
}

// Node returns a Node, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	if node := new(corev1.Node); c.Get("nodes", "", name, node) {
		return node
	}
	return nil
}

// Put stores an object that is given as YAML, as a person would.
func (c *Cluster) Put(resource, text string) {
	defer c.world.lock()()
	c.put(resource, parseObject(text))
}

// Delete deletes an object as a person would.
func (c *Cluster) Delete(resource, namespace, name string) {
	defer c.world.lock()()
	c.delete(resource, c.get(resource, namespace, name))
}

// Refuse forbids such requests from now on.
func (c *Cluster) Refuse(method, resource string) {
	defer c.world.lock()()
	c.refused = append(c.refused, method+" "+resource)
}

// Delay has such requests take that long from now on.
func (c *Cluster) Delay(method, resource string, delay time.Duration) {
	defer c.world.lock()()
	c.delays[method+" "+resource] = delay
}

func (c *Cluster) delayOf(q *request) time.Duration {
	defer c.world.lock()()
	return c.delays[q.Method+" "+path.Join(q.resource, q.remainder)]
}

// Relent ends all such refusals.
func (c *Cluster) Relent() {
	defer c.world.lock()()
	c.refused = nil
}

// AddToken makes a bootstrap token, and returns it with the CA's certificate.
func (c *Cluster) AddToken() (token, ca string) {
	c.Put("secrets", `{apiVersion: v1, kind: Secret, metadata: {namespace: kube-system, name: bootstrap-token-abcdef},
		type: bootstrap.kubernetes.io/token, stringData: {token-secret: 0123456789abcdef}}`)
	return "abcdef.0123456789abcdef", c.ca.certificate
}

func (c *Cluster) hasToken(token string) bool {
	id, secret, _ := strings.Cut(token, ".")
	found := c.get("secrets", "kube-system", "bootstrap-token-"+id)
	return found != nil && field(found, "data", "token-secret") == encode(secret)
}

func (c *Cluster) get(resource, namespace, name string) *object {
	return c.objects[resource][namespace+"/"+name]
}

func (c *Cluster) list(resource string) (objects []*object) {
	for _, key := range slices.Sorted(maps.Keys(c.objects[resource])) {
		objects = append(objects, c.objects[resource][key])
	}
	return objects
}

// put creates or replaces an object, and lets the controllers act on it.
func (c *Cluster) put(resource string, o *object) *object {
	kind, generation := watch.Added, int64(1)
	o.SetUID(types.UID(c.world.newID("uid")))
	if old := c.get(resource, o.GetNamespace(), o.GetName()); old != nil {
		kind, generation = watch.Modified, old.GetGeneration()
		if o.SetUID(old.GetUID()); !reflect.DeepEqual(old.Object["spec"], o.Object["spec"]) {
			generation++
		}
	}
	o.SetGeneration(generation)
	c.complete(resource, o)
	if c.objects[resource] == nil {
		c.objects[resource] = map[string]*object{}
	}
	c.objects[resource][o.GetNamespace()+"/"+o.GetName()] = o
	c.announce(kind, resource, o)
	return o
}

func (c *Cluster) delete(resource string, o *object) {
	delete(c.objects[resource], o.GetNamespace()+"/"+o.GetName())
	c.announce(watch.Deleted, resource, o.DeepCopy())
}

func (c *Cluster) announce(kind watch.EventType, resource string, o *object) {
	c.world.serial++
	o.SetResourceVersion(strconv.Itoa(c.world.serial))
	c.history = append(c.history, change{kind, o, resource, c.world.serial})
	close(c.changed)
	c.changed = make(chan struct{})
	c.react(kind, resource, o)
}

func (c *Cluster) editNode(name string, edit func(*corev1.Node)) {
	if found := c.get("nodes", "", name); found != nil {
		var node corev1.Node
		convert(found, &node)
		edit(&node)
		c.put("nodes", toObject("v1", "Node", &node))
	}
}

// bootstrap makes what kubeadm init makes.
func (c *Cluster) bootstrap(config kubeadmConfig) {
	configMap := func(namespace, name, key, value string) {
		c.put("configmaps", parseObject(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {%s: %q}}`, namespace, name, key, value)))
	}
	configMap("kube-system", "kubeadm-config", "ClusterConfiguration", config.clusterText)
	configMap("kube-system", "kube-proxy", "config.conf", "kind: KubeProxyConfiguration\n")
	configMap("kube-public", "cluster-info", "kubeconfig", c.kubeconfig("", ""))
	c.put("daemonsets", parseObject(workload("DaemonSet", "kube-system", "kube-proxy", "registry.k8s.io/kube-proxy:v"+c.version)))
	c.put("deployments", parseObject(workload("Deployment", "kube-system", "coredns", "registry.k8s.io/coredns/coredns:v1.12.1")))
}

func (c *Cluster) config() (config kubeadmConfig) {
	if found := c.get("configmaps", "kube-system", "kubeadm-config"); found != nil {
		_ = yaml.Unmarshal([]byte(field(found, "data", "ClusterConfiguration")), &config) // what is unreadable is empty
	}
	return config
}

func (c *Cluster) kubeconfig(certificate, key string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: sim
contexts: [{name: sim, context: {cluster: sim, user: sim}}]
clusters: [{name: sim, cluster: {server: "https://%s", certificate-authority-data: %q}}]
users: [{name: sim, user: {client-certificate-data: %q, client-key-data: %q}}]
`, cmp.Or(c.config().ControlPlaneEndpoint, "kubernetes"), encode(c.ca.certificate), encode(certificate), encode(key))
}

func caOf(kubeconfig string) string {
	for _, cluster := range must(clientcmd.Load([]byte(kubeconfig))).Clusters {
		return string(cluster.CertificateAuthorityData)
	}
	return ""
}

func parseObject(text string) *object {
	o := new(object)
	convert(json.RawMessage(must(yaml.YAMLToJSON([]byte(text)))), o)
	return o
}

func toObject(apiVersion, kind string, typed any) *object {
	o := new(object)
	convert(typed, &o.Object)
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	return o
}

func convert(from, into any) {
	if err := utiljson.Unmarshal(must(json.Marshal(from)), into); err != nil {
		panic(err) // only if the simulation itself is wrong
	}
}

func field(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...) // what is missing is empty
	return value
}

func setField(o *object, value any, path ...string) {
	_ = unstructured.SetNestedField(o.Object, value, path...) // the paths here lead through maps only
}
