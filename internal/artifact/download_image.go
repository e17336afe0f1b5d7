package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

func (u *Upstream) downloadImage(ctx context.Context, ref Ref) ([]File, error) {
	return u.fromRegistry(ctx, ref, ref, func(img v1.Image, open layerOpener) (File, error) {
		return store(u.cache.dir, ref, imageFile, func(w io.Writer) error { return writeImage(w, ref, img, open) })
	})
}

// A layerOpener downloads a layer, and returns it as the registry has it.
type layerOpener = func(v1.Layer) (io.ReadCloser, error)

// An imageSaver stores an image from a registry as an artifact's file.
type imageSaver func(v1.Image, layerOpener) (File, error)

// fromRegistry pulls asImage and stores it as ref. It tries the registry's mirrors, and then the registry, as
// containerd would.
func (u *Upstream) fromRegistry(ctx context.Context, ref, asImage Ref, saveImage imageSaver) ([]File, error) {
	locations, err := u.locationsOf(asImage)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, location := range locations {
		file, err := withLogin(ctx, location, func(login authn.Authenticator) (File, error) {
			return u.pull(ctx, ref, location, login, saveImage)
		})
		if err == nil || errors.As(err, new(progressError)) {
			return []File{file}, err
		}
		errs = append(errs, err)
	}
	return nil, allFailedError{errors.Join(errs...), slices.ContainsFunc(errs, transient)}
}

func (u *Upstream) pull(ctx context.Context, ref Ref, from imageLocation, login authn.Authenticator, saveImage imageSaver) (File, error) {
	repository := from.tag.Context()
	// Given a transport that it made itself, the library adds no retries, which leaves them to us.
	loggedIn, err := transport.NewWithContext(ctx, repository.Registry, login, from.transport,
		[]string{repository.Scope(transport.PullScope)})
	if err != nil {
		return File{}, err
	}
	tagged, err := remote.Get(from.tag, remote.WithContext(ctx),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: ref.Arch}), remote.WithTransport(loggedIn))
	if err != nil {
		return File{}, err
	}
	img, err := imageForArch(tagged, ref.Arch)
	if err != nil {
		return File{}, err
	}
	// The library's own reader cannot resume.
	open := func(layer v1.Layer) (io.ReadCloser, error) {
		hash, err := layer.Digest()
		if err != nil {
			return nil, err
		}
		address := fmt.Sprintf("%s://%s/v2/%s/blobs/%s",
			repository.Scheme(), repository.RegistryStr(), repository.RepositoryStr(), hash)
		path, err := u.download(ctx, &http.Client{Transport: loggedIn}, ref, address, hash.Hex)
		if err != nil {
			return nil, err
		}
		return os.Open(path)
	}
	return saveImage(img, open)
}
