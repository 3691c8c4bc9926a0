//go:build unix

package storage

import "syscall"

// allocateOffHeap returns memory that is never freed. It is kept off the heap, where the collector would let as much garbage gather beside it.
func allocateOffHeap(length int) []byte {
	memory, err := syscall.Mmap(-1, 0, length, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return make([]byte, length)
	}
	return memory
}
