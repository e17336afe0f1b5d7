package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// A rate is a flag's value in bytes a second.
type rate int64

// rateSyntax matches a rate. It refuses a lower-case b, which people use for bits as often as for bytes.
var rateSyntax = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) ?([kKmMgG]i?)?(B|bit)?(?:/s)?$`)

func (r *rate) Set(text string) error {
	parts := rateSyntax.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("want bytes a second, such as 500k or 2MiB, or bits, such as 10Mbit")
	}
	amount, _ := strconv.ParseFloat(parts[1], 64) // the pattern has checked it
	amount *= map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
	}[strings.ToLower(parts[2])]
	if parts[3] == "bit" {
		amount /= 8
	}
	if amount < 1e3 || amount > 1e12 {
		return errors.New("want between 1k and 1000G bytes a second")
	}
	*r = rate(amount)
	return nil
}

func (r *rate) String() string { return strconv.FormatInt(int64(*r), 10) }

func (*rate) Type() string { return "rate" }
