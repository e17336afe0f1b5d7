// Package e2e tests the built yurtfleet against real hosts in the lab, as its users run it.
package e2e
