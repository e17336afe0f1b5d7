package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

func (u *Upstream) downloadImage(ctx context.Context, ref Ref) ([]File, error) {
	tag, err := name.NewTag(ref.Image())
	if err != nil {
		return nil, err
	}
	img, err := remote.Image(tag,
		remote.WithContext(ctx),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: ref.Arch}),
		remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(u.client.Transport),
		// Our own retry also covers a body that breaks off.
		remote.WithRetryPredicate(func(error) bool { return false }),
		remote.WithRetryStatusCodes(),
	)
	if refusal, ok := errors.AsType[*transport.Error](err); ok &&
		(refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return nil, fmt.Errorf("%w\nhint: if the image is private, run docker login %s", err, tag.RegistryStr())
	}
	if err != nil {
		return nil, err
	}
	file, err := store(u.cache.dir, ref, imageFile, func(w io.Writer) error { return writeImage(w, ref, img) })
	return []File{file}, err
}
