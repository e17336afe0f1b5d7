package operator

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

type matcher func(*corev1.Node) bool

// compile returns a matcher for the set. field is the set's path in the spec, for error messages.
func (s NodeSet) compile(field string) (matcher, error) {
	included, err := byName(s.Names, s.NamePattern)
	if err != nil {
		return nil, fmt.Errorf("%s.namePattern: %w", field, err)
	}
	excluded, err := byName(s.ExcludedNames, s.ExcludedNamePattern)
	if err != nil {
		return nil, fmt.Errorf("%s.excludedNamePattern: %w", field, err)
	}
	// Nil selects nothing, and an empty selector everything.
	selector, err := metav1.LabelSelectorAsSelector(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("%s.selector: %w", field, err)
	}
	return func(node *corev1.Node) bool {
		return (included(node) || selector.Matches(labels.Set(node.Labels))) && !excluded(node)
	}, nil
}

func byName(names []string, pattern string) (matcher, error) {
	// Compile it alone first, as an unbalanced bracket could pair with the ones added below.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	whole, err := regexp.Compile("^(?:" + pattern + ")$")
	listed := sets.New(names...)
	return func(node *corev1.Node) bool {
		return listed.Has(node.Name) || (pattern != "" && whole.MatchString(node.Name))
	}, err
}
