// Package acceptance tests the provider through the real tofu or terraform binary, against the lab.
package acceptance
