package artifact

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// withLogin pulls with the inventory's login, or else with Docker's. If Docker's cannot be read or is refused, it tries
// anonymously: registries refuse a stale login even for a public image.
func withLogin(ctx context.Context, from imageLocation, pull func(authn.Authenticator) (File, error)) (File, error) {
	host := from.tag.RegistryStr()
	if given := from.settings; given.Username != "" {
		file, err := pull(&authn.Basic{Username: given.Username, Password: given.Password})
		return file, hintIfDenied(err, "check the login of "+given.Host+" in cluster.containerd.registries")
	}
	login, dockerErr := authn.Resolve(ctx, authn.DefaultKeychain, from.tag.Context())
	if dockerErr == nil {
		file, err := pull(login)
		if login == authn.Anonymous || statusOf(err) < http.StatusBadRequest || statusOf(err) >= http.StatusInternalServerError {
			return file, hintIfDenied(err, "if the image is private, run docker login "+host)
		}
		dockerErr = err
	}
	file, err := pull(authn.Anonymous)
	if err == nil || errors.As(err, new(progressError)) {
		return file, err
	}
	both := fmt.Errorf("with Docker's login: %w\nwithout a login: %w", dockerErr, err)
	if isDenied(err) {
		both = hint.Addf(both, "if the image is private, run docker login %[1]s; docker logout %[1]s drops a stale login", host)
	}
	return File{}, allFailedError{both, transient(dockerErr) || transient(err)}
}

// statusOf returns the HTTP status of a registry's error, and 0 for any other error.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func isDenied(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}

func hintIfDenied(err error, advice string) error {
	if isDenied(err) {
		return hint.Add(err, advice)
	}
	return err
}
