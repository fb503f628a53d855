// Package e2e tests the built programs as their users run them, on the dev cluster.
package e2e
