package storage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func spelledOut(pieces []piece) (content []byte) {
	for _, p := range pieces {
		content = slices.Concat(content, p.data, make([]byte, p.hole))
	}
	return content
}

func TestBatchKeepsItsContentHoweverItIsSent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	isData := func(p piece) bool { return p.data != nil }
	countData := func(pieces []piece) int {
		return len(pieces) - len(slices.DeleteFunc(slices.Clone(pieces), isData))
	}
	for range 300 {
		var (
			gathered batch
			given    []piece
		)
		for range random.IntN(9) {
			p := piece{hole: 1 + random.Uint64N(40)}
			if random.IntN(2) == 0 {
				p = piece{data: bytes.Repeat([]byte{byte(1 + len(given))}, int(p.hole))}
			}
			gathered.add(p)
			given = append(given, p)
		}
		want, parts := spelledOut(given), gathered.split()
		if !bytes.Equal(spelledOut(slices.Concat(parts...)), want) || slices.ContainsFunc(parts, func(part []piece) bool { return countData(part) > 1 }) {
			t.Fatalf("%v was split into %v", given, parts)
		}
		const limit = 100
		one, ok := gathered.joined(limit)
		if ok != (len(bytes.Trim(want, "\x00")) <= limit) || ok && (countData(one.pieces) > 1 || !bytes.Equal(spelledOut(one.pieces), want)) {
			t.Fatalf("%v was joined into %v, %t", given, one, ok)
		}
	}
}
