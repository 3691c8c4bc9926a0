package storage

import "slices"

// A batch is content that has been gathered and not yet sent. No two neighbours in it are both data or both holes.
type batch struct {
	pieces []piece
	// data counts the bytes that are not holes.
	data uint64
}

// add copies the piece's data.
func (b *batch) add(p piece) {
	b.data += uint64(len(p.data))
	if n := len(b.pieces); n == 0 || (b.pieces[n-1].data == nil) != (p.data == nil) {
		b.pieces = append(b.pieces, piece{})
	}
	last := &b.pieces[len(b.pieces)-1]
	last.data, last.hole = append(last.data, p.data...), last.hole+p.hole
}

// joined spells out the holes between data, so that one packet holds it all. It reports false if that would exceed the limit.
func (b batch) joined(limit uint64) (one batch, ok bool) {
	for i, p := range b.pieces {
		between := p.data == nil && i > 0 && i < len(b.pieces)-1
		if between && p.hole > limit {
			return one, false
		} else if between {
			p = piece{data: make([]byte, p.hole)}
		}
		one.add(p)
		if one.data > limit {
			return one, false
		}
	}
	return one, true
}

// split cuts the batch into parts that have one piece of data each.
func (b batch) split() [][]piece { return slices.Collect(slices.Chunk(b.pieces, 2)) }
