//go:build !unix

package storage

func lastingMemory(length int) []byte { return make([]byte, length) }
