package session

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
)

type cacheKey struct {
	host *Host
	key  string
}

var cache concurrent.Cache[cacheKey, any]

// Cached fetches a value once per host and key. Errors are not kept.
func Cached[T any](ctx context.Context, host AnyHost, key string, fetch func() (T, error)) (T, error) {
	stored, err := cache.Get(ctx, cacheKey{host.session(), key}, func() (any, error) { return fetch() })
	value, _ := stored.(T)
	return value, err
}
