package artifact

import (
	"archive/tar"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDownloadsEveryBinaryAndChart(t *testing.T) {
	want := map[string][]string{
		"containerd": {"containerd", "containerd-shim-runc-v2", "ctr"}, "runc": {"runc"},
		"kubeadm": {"kubeadm"}, "kubelet": {"kubelet"}, "kubectl": {"kubectl"}, "crictl": {"crictl"},
		"cni-plugins": {"bridge", "host-local", "loopback", "portmap"}, "yurthub": {"yurthub"},
	}
	s, dir := releases(t), t.TempDir()
	release := Release{Kubernetes: "1.34.3", OpenYurt: "1.7.0", Flannel: true}
	refs := slices.DeleteFunc(append(release.All("amd64"), release.All("arm64")...), func(r Ref) bool { return r.Kind == Image })
	require.Len(t, refs, 22)
	getAll := func(u *Upstream) {
		for _, ref := range refs {
			a, err := u.Get(t.Context(), ref)
			require.NoError(t, err)
			assert.Equal(t, ref, a.Ref)
			if ref.Kind == Chart {
				assertPrograms(t, a, ref.Name+"-"+ref.Version+".tgz")
			} else {
				assertPrograms(t, a, want[ref.Name]...)
			}
		}
	}

	getAll(upstreamAt(s.URL, dir))
	assert.Equal(t, 1, s.count(crictlPath))
	assert.Empty(t, unfinished(dir))

	s.Close()
	getAll(upstreamAt(s.URL, dir))
}

func TestBadDownloads(t *testing.T) {
	always := func(h http.HandlerFunc) []http.HandlerFunc { return slices.Repeat([]http.HandlerFunc{h}, 9) }
	chart := Release{}.FlannelChart()
	const chartPath = "/github/flannel-io/flannel/releases/download/v0.28.9/flannel.tgz"
	for name, c := range map[string]struct {
		ref      Ref
		path     string
		answer   http.HandlerFunc
		want     string
		requests int
	}{
		"wrong binary":          {kubelet(), kubeletPath, send([]byte("other")), "checksum mismatch", 1},
		"wrong archive":         {crictl(), crictlPath, send(archive(t, "arm64", "crictl")), "checksum mismatch", 1},
		"wrong chart":           {chart, chartPath, send([]byte("other")), "checksum mismatch", 1},
		"missing binary":        {kubelet(), kubeletPath, status(http.StatusNotFound), "404 Not Found", 1},
		"missing checksum":      {kubelet(), kubeletPath + ".sha256", status(http.StatusNotFound), "404 Not Found", 1},
		"login page":            {kubelet(), kubeletPath + ".sha256", send([]byte("<html> kubelet")), "gives no SHA-256", 1},
		"checksum of another":   {kubelet(), kubeletPath + ".sha256", send([]byte(sum(nil) + "  kubeadm\n")), "gives no SHA-256", 1},
		"endless checksum file": {kubelet(), kubeletPath + ".sha256", send(make([]byte, maxListing+1)), "too large", 1},
		"truncated":             {kubelet(), kubeletPath, truncate(program("kubelet", "amd64")), "unexpected EOF (tried 3 times)", 3},
		"overloaded":            {kubelet(), kubeletPath, status(http.StatusServiceUnavailable), "503", 3},
		"unlisted chart":        {chart, "/flannel/index.yaml", send([]byte("entries: {}")), "does not list", 1},
		"chart without digest":  {chart, "/flannel/index.yaml", send([]byte("entries:\n  flannel:\n" + indexEntry("v0.28.9", "", chartPath))), "lacks a digest", 1},
		"no index":              {chart, "/flannel/index.yaml", send([]byte("<html>")), "not a Helm index", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := releases(t), t.TempDir()
			u := upstreamAt(s.URL, dir)
			s.fault(c.path, always(c.answer)...)
			_, err := u.Get(t.Context(), c.ref)
			for _, part := range []string{c.want, c.ref.String(), s.URL + c.path, "\nhint: ", "cluster.bundle"} {
				require.ErrorContains(t, err, part)
			}
			assert.Equal(t, c.requests, s.count(c.path))
			assert.Empty(t, kept(t, dir))
			assert.Equal(t, name == "truncated", len(unfinished(dir)) > 0, "only what can be resumed stays")

			s.fault(c.path)
			_, err = u.Get(t.Context(), c.ref)
			require.NoError(t, err, "a failure is not remembered")
		})
	}
}

func TestRecoversFromTransientFailures(t *testing.T) {
	s := releases(t)
	s.fault(kubeletPath, status(http.StatusTooManyRequests), truncate(program("kubelet", "amd64")))
	a, err := upstreamAt(s.URL, t.TempDir()).Get(t.Context(), kubelet())
	require.NoError(t, err)
	assertPrograms(t, a, "kubelet")
	assert.Equal(t, 3, s.count(kubeletPath))
}

func TestGivesUpOnAStall(t *testing.T) {
	for name, before := range map[string]http.HandlerFunc{
		"before the headers": func(http.ResponseWriter, *http.Request) {},
		"within the body":    truncate(program("kubelet", "amd64")),
	} {
		t.Run(name, func(t *testing.T) {
			s := releases(t)
			stall := func(w http.ResponseWriter, r *http.Request) { before(w, r); <-r.Context().Done() }
			s.fault(kubeletPath, stall, stall, stall)
			u := upstreamAt(s.URL, t.TempDir())
			u.client.Transport = stallTransport{http.DefaultTransport, 100 * time.Millisecond}
			_, err := u.Get(t.Context(), kubelet())
			require.ErrorContains(t, err, "stalled: nothing arrived for 100ms (tried 3 times)")
		})
	}
}

// trickle is a link that delivers a byte every interval.
type trickle time.Duration

func (d trickle) RoundTrip(r *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	go func() {
		for range 10 {
			<-time.After(time.Duration(d))
			_, _ = w.Write([]byte{0})
		}
		w.CloseWithError(r.Context().Err())
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestSlowIsNotStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := Upstream{client: &http.Client{Transport: stallTransport{trickle(stallTimeout - time.Second), stallTimeout}}}
		data, err := u.read(t.Context(), "http://upstream.invalid/")
		require.NoError(t, err)
		assert.Len(t, data, 10)
	})
}

func TestRefusesAnUntrustedServerAtOnce(t *testing.T) {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	_, err := upstreamAt(s.URL, t.TempDir()).Get(t.Context(), kubelet())
	require.ErrorContains(t, err, "certificate")
	assert.NotContains(t, err.Error(), "tried")
}

func TestFollowsRedirectsAndKeepsGzip(t *testing.T) {
	s := releases(t)
	s.fault(crictlPath, http.RedirectHandler("/storage", http.StatusFound).ServeHTTP)
	s.fault("/storage", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(s.files[crictlPath])
	})
	a, err := upstreamAt(s.URL, t.TempDir()).Get(t.Context(), crictl())
	require.NoError(t, err)
	assertPrograms(t, a, "crictl")
}

func TestChartWithRelativeAddress(t *testing.T) {
	s, data := releases(t), program("yurthub-1.7.0.tgz", "")
	s.put("/charts/packages/hub.tgz", data)
	s.put("/charts/index.yaml", []byte("entries:\n  yurthub:\n"+indexEntry("1.7.0", sum(data), "packages/hub.tgz")))
	a, err := upstreamAt(s.URL, t.TempDir()).Get(t.Context(), Release{}.HubChart())
	require.NoError(t, err)
	assertPrograms(t, a, "yurthub-1.7.0.tgz")
}

func TestArchiveEntriesCannotChooseTheirPlace(t *testing.T) {
	s, outer := releases(t), t.TempDir()
	get := func(data []byte) (Artifact, error) {
		s.put(crictlPath, data)
		s.put(crictlPath+".sha256", []byte(sum(data)))
		return upstreamAt(s.URL, filepath.Join(outer, "cache")).Get(t.Context(), crictl())
	}

	_, err := get(archiveOf(t, "amd64", tar.Header{Name: "../crictl"}, tar.Header{Name: "crictl", Typeflag: tar.TypeSymlink, Linkname: outer}))
	require.ErrorContains(t, err, "no regular file crictl")
	assert.Empty(t, kept(t, outer))

	a, err := get(archive(t, "amd64", strings.Repeat("../", 5)+"stray", filepath.ToSlash(outer)+"/absolute", "crictl"))
	require.NoError(t, err)
	assertPrograms(t, a, "crictl")
	assert.ElementsMatch(t, []string{"crictl", "amd64.json"}, kept(t, outer))
}

func TestRefusesWhatUpstreamCannotHave(t *testing.T) {
	s := releases(t)
	u := upstreamAt(s.URL, t.TempDir())
	for ref, want := range map[Ref]string{
		{Binary, "kubelet", "1.34.3", "riscv64"}: "only amd64 and arm64",
		{Binary, "kubelet", "../1", "amd64"}:     "not a valid artifact",
		{Binary, "vi", "9", "amd64"}:             "no download address",
		{}:                                       "not a valid artifact",
	} {
		_, err := u.Get(t.Context(), ref)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, s.requests)
}

func TestReachable(t *testing.T) {
	s := releases(t)
	u := upstreamAt(s.URL, t.TempDir())
	require.NoError(t, u.Reachable(t.Context()))

	s.fault("/github/", status(http.StatusBadGateway))
	require.ErrorContains(t, u.Reachable(t.Context()), s.URL+"/github/")
	assert.Equal(t, 2, s.count("/github/"))

	s.Close()
	require.Error(t, u.Reachable(t.Context()))
}

func TestDefaultAddresses(t *testing.T) {
	u := NewUpstream(t.TempDir())
	assert.Equal(t,
		[]string{"https://dl.k8s.io", "https://github.com", "https://openyurtio.github.io/charts", "https://flannel-io.github.io/flannel"},
		[]string{u.KubernetesURL, u.GitHubURL, u.OpenYurtChartsURL, u.FlannelChartsURL})
}
