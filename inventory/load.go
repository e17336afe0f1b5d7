package inventory

import (
	"errors"
	"io"
)

// Load reads the inventory at path.
func Load(path string) (*Inventory, error) { return nil, errors.ErrUnsupported }

// Parse reads an inventory from r. Errors carry name, and relative paths start at dir.
func Parse(r io.Reader, name, dir string) (*Inventory, error) { return nil, errors.ErrUnsupported }
