//go:build !unix

package storage

func allocateOffHeap(length int) []byte { return make([]byte, length) }
