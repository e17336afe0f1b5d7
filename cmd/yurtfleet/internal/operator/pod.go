package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// The name and rule of the admission policy that stops a node from getting a client certificate in another node's name.
const (
	policyName = "yurtfleet-node-client-certificates"
	policyRule = "object.spec.signerName != 'kubernetes.io/kube-apiserver-client' || " +
		"!request.userInfo.groups.exists(g, g == 'system:nodes' || g.startsWith('system:bootstrappers'))"
)

// checkPolicy fails if the operator runs in a pod and the admission policy is not enforced. yurt-manager approves a
// client certificate for any node's name. With a master's, a stolen edge host could get this pod's credentials, and so
// the Secret.
func (o *operator) checkPolicy(ctx context.Context) error {
	if !o.isPod {
		return nil
	}
	api := o.typed.AdmissionregistrationV1()
	policy, policyErr := api.ValidatingAdmissionPolicies().Get(ctx, policyName, metav1.GetOptions{})
	binding, bindingErr := api.ValidatingAdmissionPolicyBindings().Get(ctx, policyName, metav1.GetOptions{})
	err := errors.Join(policyErr, bindingErr)
	if err == nil && !isEnforced(policy.Spec, binding.Spec) {
		err = errors.New("it has been weakened")
	}
	if err != nil {
		return hint.Add(fmt.Errorf("the operator does not run in a cluster without the admission policy %s: %w", policyName, err),
			"it is part of: yurtfleet operator manifests")
	}
	return nil
}

func isEnforced(policy admissionv1.ValidatingAdmissionPolicySpec, binding admissionv1.ValidatingAdmissionPolicyBindingSpec) bool {
	return slices.ContainsFunc(policy.Validations, func(v admissionv1.Validation) bool { return v.Expression == policyRule }) &&
		len(policy.MatchConditions) == 0 && binding.MatchResources == nil &&
		binding.PolicyName == policyName && slices.Contains(binding.ValidationActions, admissionv1.Deny)
}

// writePodKubeconfig writes a temporary kubeconfig that points to the pod's token file, and holds no secret itself.
func writePodKubeconfig() (path string, err error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return "", hint.Add(err, "outside a pod, give --kubeconfig")
	}
	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthority: config.CAFile}
	kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{TokenFile: config.BearerTokenFile}
	kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	kubeconfig.CurrentContext = name
	file, err := os.CreateTemp("", "yurtfleet-kubeconfig-")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(*kubeconfig, file.Name()))
}
