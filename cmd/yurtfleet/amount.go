package main

import "github.com/yurtfleet/yurtfleet/playbook/plays"

// An amount is a flag's value: a number of hosts, or a percentage of them.
type amount struct {
	plays.Amount
	given bool
}

func (a *amount) Set(text string) (err error) {
	a.Amount, err = plays.ParseAmount(text)
	a.given = true
	return err
}

func (*amount) Type() string { return "N" }
