package kube

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A JobState is the state of the Job with which yurt-manager converts or reverts a node by itself.
type JobState int

// The states of such a Job. A finished one stays for two hours, and yurt-manager trusts it over the Node's labels.
const (
	NoJob JobState = iota
	JobRunning
	JobSucceeded
	JobFailed
)

// ConversionJob names a node's Job.
func ConversionJob(node string) string { return "node-servant-conversion-" + node }

// JobState returns a Job's state.
func (c *Client) JobState(ctx context.Context, job Workload) (JobState, error) {
	object, err := c.typed.BatchV1().Jobs(job.Namespace).Get(ctx, job.Name, metav1.GetOptions{})
	if err != nil {
		return NoJob, ignoreNotFound(err)
	}
	for _, condition := range object.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return JobSucceeded, nil
		case condition.Type == batchv1.JobFailed:
			return JobFailed, nil
		}
	}
	return JobRunning, nil
}

// DeleteJob removes a Job with its pods, and waits until it is gone.
func (c *Client) DeleteJob(ctx context.Context, job Workload) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		err := c.typed.BatchV1().Jobs(job.Namespace).Delete(ctx, job.Name,
			metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		return err != nil, ignoreNotFound(err)
	})
}
