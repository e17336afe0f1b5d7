// Package operator converts and reverts a cluster's nodes as its YurtCluster resource says, with the same plays as the command line.
package operator

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// resourceName is the only name that a YurtCluster can have.
	resourceName = "cluster"
	finalizer    = "yurtfleet.io/revert"
	// stampAnnotation marks a Node as the operator's, and holds a digest of the settings that it was last converted with.
	stampAnnotation = "yurtfleet.io/operator"
	// stampInProgress is a node's stamp from just before its first change until it is known to be converted.
	stampInProgress = "begun"
)

// A YurtCluster says which nodes are OpenYurt's. templates/operator has its schema.
type YurtCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is the desired state.
type Spec struct {
	ImageRepository   string  `json:"imageRepository"`
	OpenYurtVersion   string  `json:"openyurtVersion"`
	CloudNodes        NodeSet `json:"cloudNodes"`
	EdgeNodes         NodeSet `json:"edgeNodes"`
	Pools             []Pool  `json:"pools"`
	RestartContainers string  `json:"restartContainers"`
	YurtHub           struct {
		Cloud Hub `json:"cloud"`
		Edge  Hub `json:"edge"`
	} `json:"yurthub"`
	SSH SSH `json:"ssh"`
}

// A NodeSet selects the nodes that match Names, NamePattern or Selector, except the excluded ones. Patterns match whole
// names.
type NodeSet struct {
	Names               []string              `json:"names"`
	NamePattern         string                `json:"namePattern"`
	Selector            *metav1.LabelSelector `json:"selector"`
	ExcludedNames       []string              `json:"excludedNames"`
	ExcludedNamePattern string                `json:"excludedNamePattern"`
}

// A Pool assigns some cloud nodes, or some edge nodes, to a NodePool.
type Pool struct {
	Name     string  `json:"name"`
	Nodes    NodeSet `json:"nodes"`
	Autonomy string  `json:"autonomy"`
}

// Hub holds the settings for one role's nodes.
type Hub struct {
	Args     map[string]string `json:"args"`
	Autonomy string            `json:"autonomy"`
}

// SSH says how to log in to the nodes. The Secret is in the operator's namespace.
type SSH struct {
	SecretName string `json:"secretName"`
	User       string `json:"user"`
	Port       int    `json:"port"`
	Jump       string `json:"jump"`
}

// A Phase sums up the status.
type Phase string

// The phases.
const (
	Invalid    Phase = "Invalid"
	Converting Phase = "Converting"
	Succeed    Phase = "Succeed"
	Deleting   Phase = "Deleting"
)

// Status is the observed state.
type Status struct {
	Phase              Phase  `json:"phase,omitempty"`
	FailureReason      string `json:"failureReason,omitempty"`
	FailureMessage     string `json:"failureMessage,omitempty"`
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	// Converted counts the converted nodes and the matching ones, as in "3/4".
	Converted      string          `json:"converted,omitempty"`
	NodeConditions []NodeCondition `json:"nodeConditions,omitempty"`
}

// A NodeCondition is True once the node is as the spec wants it.
type NodeCondition struct {
	Node               string                 `json:"node"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}
