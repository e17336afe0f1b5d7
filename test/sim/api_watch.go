package sim

import (
	"encoding/json"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

type watcher struct {
	*request
	cluster *Cluster
	initial []change
	// after is the resource version from which it goes on, and next its place in the history.
	after, next int
}

func (c *Cluster) watch(q *request) *watcher {
	w := &watcher{request: q, cluster: c}
	w.after, _ = strconv.Atoi(q.URL.Query().Get("resourceVersion")) // none means from now, after all that there is
	wantsList := q.URL.Query().Get("sendInitialEvents") == "true"
	if w.after > 0 && !wantsList {
		return w
	}
	w.after = c.world.serial
	for _, o := range c.matching(q) {
		w.initial = append(w.initial, change{Type: watch.Added, Object: o})
	}
	c.world.requests[len(c.world.requests)-1].Items = len(w.initial)
	if wantsList {
		end := metav1.ObjectMeta{ResourceVersion: strconv.Itoa(w.after), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
		w.initial = append(w.initial, change{Type: watch.Bookmark, Object: toObject(q.groupVersion, q.kind, map[string]any{"metadata": end})})
	}
	return w
}

func (w *watcher) stream(out http.ResponseWriter) {
	for changes := w.initial; ; changes = nil {
		news, changed := w.news()
		for _, change := range append(changes, news...) {
			_ = json.NewEncoder(out).Encode(change) // then the context ends too
		}
		out.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-w.Context().Done():
			return
		}
	}
}

func (w *watcher) news() (changes []change, changed <-chan struct{}) {
	c := w.cluster
	defer c.world.lock()()
	for _, change := range c.history[w.next:] {
		if change.version > w.after && change.resource == w.resource && w.matches(change.Object) {
			changes = append(changes, change)
		}
	}
	w.next = len(c.history)
	return changes, c.changed
}
