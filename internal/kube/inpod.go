package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	spdytransport "k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// ClusterIP is a Service's address.
func (c *Client) ClusterIP(ctx context.Context, service Workload) (string, error) {
	found, err := c.typed.CoreV1().Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return found.Spec.ClusterIP, nil
}

// AwaitPod returns the pod's address once it is ready.
func (c *Client) AwaitPod(ctx context.Context, w Workload) (ip string, err error) {
	err = pollUntil(ctx, func(ctx context.Context) (bool, error) {
		pod, err := c.typed.CoreV1().Pods(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return false, unlessTransient(err)
		}
		ip = pod.Status.PodIP
		if pod.Status.Phase == corev1.PodFailed {
			return false, fmt.Errorf("it failed: %s%s", pod.Status.Message, c.podLog(ctx, pod))
		}
		return podIsReady(pod), nil
	})
	return ip, err
}

// Log returns the log of a pod that has one container.
func (c *Client) Log(ctx context.Context, pod Workload) (string, error) {
	log, err := c.typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).Do(ctx).Raw()
	return string(log), err
}

// Exec runs a command in a pod of one container, and returns its output.
func (c *Client) Exec(ctx context.Context, pod Workload, command ...string) (string, error) {
	request := c.typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: command, Stdout: true}, scheme.ParameterCodec)
	executor, err := c.executor(request.URL())
	if err != nil {
		return "", err
	}
	var output strings.Builder
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output}); err != nil {
		return "", err
	}
	return output.String(), nil
}

// executor returns an exec client that uses our dialer, which client-go's usual one would not.
func (c *Client) executor(address *url.URL) (remotecommand.Executor, error) {
	tlsConfig, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return nil, err
	}
	upgrader, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{
		UpgradeTransport: &http.Transport{TLSClientConfig: tlsConfig, DialContext: c.config.Dial},
	})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.config)
	config.WrapTransport = nil // a stream cannot be sent again
	transport, err := rest.HTTPWrappersForConfig(config, upgrader)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewSPDYExecutorForTransports(transport, spdytransport.NewUpgraderForStreaming(upgrader),
		http.MethodPost, address)
}
