package tfkit

import (
	"context"
	"encoding/json"
)

// A memo is what a resource remembers of an object beside its attributes. It is in the private data of state and of plans,
// so users never see it, and it goes from each call to the next.

// memoEntry is its key in private data.
const memoEntry = "memo"

type memoKey struct{}

// Memo returns what the last call has remembered, or the zero value.
func Memo[T any](ctx context.Context) (memo T) {
	if kept, ok := ctx.Value(memoKey{}).(*json.RawMessage); ok && *kept != nil {
		_ = json.Unmarshal(*kept, &memo) // a later release may only add to it
	}
	return memo
}

// Remember edits the memo for the next call.
func Remember[T any](ctx context.Context, edit func(*T)) {
	if kept, ok := ctx.Value(memoKey{}).(*json.RawMessage); ok {
		memo := Memo[T](ctx)
		edit(&memo)
		*kept, _ = json.Marshal(memo) // it holds plain values
	}
}

// withMemo gives a call the memo in its request's private data. keep puts the memo into that of the response.
func withMemo(ctx context.Context, private []byte) (_ context.Context, keep func(into *[]byte) error) {
	// The SDK reports private data that is no JSON.
	entries, _ := readPrivate(private)
	kept := entries[memoEntry]
	return context.WithValue(ctx, memoKey{}, &kept), func(into *[]byte) error {
		if kept == nil {
			return nil
		}
		return setPrivate(into, memoEntry, kept)
	}
}
