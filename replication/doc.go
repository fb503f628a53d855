// Package replication holds, in the packages below it, all that touches PostgreSQL. The tests here try them
// together against real servers.
package replication
