package operator

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type matcher func(*corev1.Node) bool

// compile is given the set's place in the spec, for its errors.
func (s NodeSet) compile(field string) (matcher, error) {
	included, err := byName(s.Names, s.NamePattern)
	if err != nil {
		return nil, fmt.Errorf("%s.namePattern: %w", field, err)
	}
	excluded, err := byName(s.ExcludedNames, s.ExcludedNamePattern)
	if err != nil {
		return nil, fmt.Errorf("%s.excludedNamePattern: %w", field, err)
	}
	selector, err := metav1.LabelSelectorAsSelector(s.Selector) // none selects nothing, and an empty one all
	if err != nil {
		return nil, fmt.Errorf("%s.selector: %w", field, err)
	}
	return func(node *corev1.Node) bool {
		return (included(node) || selector.Matches(labels.Set(node.Labels))) && !excluded(node)
	}, nil
}

func byName(names []string, pattern string) (matcher, error) {
	if _, err := regexp.Compile(pattern); err != nil { // alone, or a stray bracket could pair with ours
		return nil, err
	}
	whole, err := regexp.Compile("^(?:" + pattern + ")$")
	return func(node *corev1.Node) bool { return slices.Contains(names, node.Name) || whole.MatchString(node.Name) }, err
}
