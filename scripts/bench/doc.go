// Package bench times real applies in the lab, against the physical limit and against dmacvicar/libvirt 0.8.3.
// Run it with "make bench"; the manual's performance page describes the method.
package bench
