package transport

import (
	"cmp"
	"io"
)

// CompressedSize estimates how many bytes of its source an upload sends over a link on which it compresses. It reads
// about 4 MiB at most, in samples that are long enough to compress nearly as well as whole frames do.
func CompressedSize(u Upload) (int64, error) {
	const sampleSize, fewestSamples, mostSamples = 64 << 10, 16, 64
	file, size, err := openRegular(u.Source)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	part := cmp.Or(u.Section, &Section{Size: size})
	samples := min(max(part.Size/(8*sampleSize), fewestSamples), mostSamples)
	stride := max(part.Size/samples, sampleSize)
	var gzipped gzipCache
	if gzipped.ratio(source{file: io.NewSectionReader(file, part.Offset, part.Size), size: part.Size}) > slowLink {
		return part.Size, nil
	}
	var total int64
	for start := int64(0); start < part.Size; start += stride {
		// Each sample is from the middle of the stretch that it stands for.
		stretch := min(stride, part.Size-start)
		length := min(sampleSize, stretch)
		compressed, err := gzipped.compress(file, part.Offset+start+(stretch-length)/2, length)
		if err != nil {
			return 0, err
		}
		total += min(int64(len(compressed)), length) * stretch / length
	}
	return total, nil
}
