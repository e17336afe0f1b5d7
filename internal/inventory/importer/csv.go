package importer

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// A sheet is a CSV file that has been read as far as its header.
type sheet struct {
	*csv.Reader
	titles, columns []string
}

// findHeader finds the header row and the separator: the pair that gives the most known columns. It returns nil if there is none.
func findHeader(text string) (best *sheet) {
	const rowsAbove = 20
	most := 0
	for _, separator := range ",;\t|" {
		open := func() *sheet {
			s := &sheet{Reader: csv.NewReader(strings.NewReader(text))}
			s.Comma, s.FieldsPerRecord, s.TrimLeadingSpace = separator, -1, separator != '\t'
			return s
		}
		for s, i := open(), 0; i < rowsAbove; i++ {
			if known := s.readHeader(); known > most {
				most, best = known, open()
				for range i + 1 {
					best.readHeader()
				}
			}
		}
	}
	return best
}

// readHeader reads the next row as the header, and counts its known columns. It returns 0 if none is an address.
func (s *sheet) readHeader() (known int) {
	s.titles, _ = s.Read() // a malformed row has no known columns
	s.columns = nil
	for _, title := range s.titles {
		column := columnOf(title)
		s.columns = append(s.columns, column)
		if column != "" {
			known++
		}
	}
	isAddress := func(c string) bool { return c == "address" || c == "host" || c == "publicip" || c == "nodeip" }
	if !slices.ContainsFunc(s.columns, isAddress) {
		return 0
	}
	return known
}

// trimRows removes the spaces at the end of each row, which would be an error after a quoted cell.
func trimRows(text string) string {
	lines, quotes := strings.Split(text, "\n"), 0
	for i, line := range lines {
		if quotes += strings.Count(line, `"`); quotes%2 == 0 {
			lines[i] = strings.TrimRight(line, " ")
		}
	}
	return strings.Join(lines, "\n")
}

func (p *parser) readCSV(text string) {
	s := findHeader(trimRows(text))
	if s == nil {
		p.fail(1, hint.Add(errors.New("no row is a header"),
			"put a row above the hosts that names the columns, such as name,address,role"))
		return
	}
	for i, column := range s.columns {
		if first := slices.Index(s.columns, column); column != "" && first < i {
			line, _ := s.FieldPos(0)
			p.fail(line, hint.Add(fmt.Errorf("the columns %q and %q mean the same", s.titles[first], s.titles[i]),
				"rename or remove one"))
		}
	}
	unused := map[string]bool{}
	for len(p.hosts) <= maxHosts {
		cells, err := s.Read()
		if bad, is := errors.AsType[*csv.ParseError](err); is {
			p.fail(bad.StartLine, hint.Add(bad.Err, "put a cell that holds a quote between quotes, and double its own"))
			continue
		}
		if errors.Is(err, io.EOF) {
			break
		}
		switch line, _ := s.FieldPos(0); {
		case strings.TrimSpace(strings.Join(cells, "")) == "" || slices.Equal(cells, s.titles):
		case !strings.HasPrefix(strings.TrimSpace(cells[0]), "#"):
			p.readRow(s, cells, unused)
		case slices.ContainsFunc(cells, isIP):
			p.note("line %d was left out, as it starts with #", line)
		}
	}
	p.noteLeftOut("columns", unused)
}

// spansRows reports whether a cell contains later rows. A stray quote causes that, as in 15" screens.
func (s *sheet) spansRows(cell string) bool {
	isRow := func(line string) bool { return strings.Count(line, string(s.Comma)) >= len(s.columns)-1 }
	return slices.ContainsFunc(strings.Split(cell, "\n")[1:], isRow)
}

func (p *parser) readRow(s *sheet, cells []string, unused map[string]bool) {
	line, _ := s.FieldPos(0)
	values := row{}
	for i, cell := range cells {
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case s.spansRows(cell):
			p.fail(line, hint.Add(errors.New("a quote opens a cell that holds the next rows"),
				"put a cell that holds a quote between quotes, and double its own"))
			return
		case i >= len(s.columns):
			p.fail(line, hint.Addf(errors.New("the row has more cells than the header"),
				"put a cell that holds %q between quotes", s.Comma))
			return
		case s.columns[i] == "":
			unused[strings.TrimSpace(s.titles[i])] = true
		default:
			values[s.columns[i]] = cell
		}
	}
	h, err := values.host(strconv.Itoa(line))
	if err != nil {
		p.fail(line, err)
		return
	}
	p.hosts = append(p.hosts, h)
}
