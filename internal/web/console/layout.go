package console

// The layout is Sugiyama's. Boxes go in columns, with consumers left of what they
// use. An edge gets a slot of its own in each column that it crosses, so it never
// runs behind a box. Then each column is sorted so that few edges cross.

import (
	"cmp"
	"slices"
)

// Sizes in the picture, in pixels. The shapes are drawn for this node size.
const (
	nodeWidth, nodeHeight = 136, 38

	nodeGap, laneGap = 14, 11
	minGap, maxGap   = 56, 190 // between columns
	margin           = 24
)

// A slot is a place in a column: a box, or a lane for an edge to cross by.
type slot struct {
	isBox       bool
	column, row int
	x, y        int // of its left side's middle

	left, right []*slot // what it is joined to
	pull        float64
}

// A wire is an edge to lay out. Wires of one style to one box share their lanes.
type wire struct {
	from, to *slot
	style    string
	path     []*slot // from the arrow's head back to its tail
}

// layOut places connected boxes from a height down, and returns where they end.
func layOut(boxes []*slot, wires []*wire, top int) (right, bottom int) {
	assignColumns(boxes, wires)
	columns := addLanes(boxes, wires)
	untangle(columns)
	bottom = align(columns, top)
	return spread(columns), bottom
}

// assignColumns ignores each wire that closes a cycle, which so points to the left.
func assignColumns(boxes []*slot, wires []*wire) {
	needs, before, after := map[*slot][]*slot{}, map[*slot][]*slot{}, map[*slot][]*slot{}
	for _, w := range wires {
		needs[w.from] = append(needs[w.from], w.to)
	}
	seen, done := map[*slot]bool{}, map[*slot]bool{}
	var settle func(*slot)
	settle = func(b *slot) {
		seen[b] = true
		for _, needed := range needs[b] {
			if !seen[needed] {
				settle(needed)
			}
			if done[needed] {
				b.column = min(b.column, needed.column-1)
				after[b], before[needed] = append(after[b], needed), append(before[needed], b)
			}
		}
		done[b] = true
	}
	for _, b := range boxes {
		if !seen[b] {
			settle(b)
		}
	}
	// Each box is now as far right as it can be. One with more wires to its left
	// shortens them by going that way.
	byColumn := func(a, b *slot) int { return cmp.Compare(a.column, b.column) }
	for _, b := range slices.SortedStableFunc(slices.Values(boxes), byColumn) {
		if len(before[b]) > len(after[b]) {
			b.column = slices.MaxFunc(before[b], byColumn).column + 1
		}
	}
	first := slices.MinFunc(boxes, byColumn).column
	for _, b := range boxes {
		b.column -= first
	}
}

// addLanes gives each wire its lanes, and returns the columns.
func addLanes(boxes []*slot, wires []*wire) (columns [][]*slot) {
	add := func(s *slot) *slot {
		for len(columns) <= s.column {
			columns = append(columns, nil)
		}
		s.row, columns[s.column] = len(columns[s.column]), append(columns[s.column], s)
		return s
	}
	for _, b := range boxes {
		add(b)
	}
	type lane struct {
		to     *slot
		style  string
		column int
	}
	lanes := map[lane]*slot{}
	for _, w := range wires {
		w.path = []*slot{w.to}
		for step, at := cmp.Compare(w.from.column, w.to.column), w.to; at != w.from; {
			next := w.from
			if key := (lane{w.to, w.style, at.column + step}); key.column != w.from.column {
				if lanes[key] == nil {
					lanes[key] = add(&slot{column: key.column})
				}
				next = lanes[key]
			}
			join(at, next)
			w.path, at = append(w.path, next), next
		}
	}
	return columns
}

func join(a, b *slot) {
	if a.column > b.column {
		a, b = b, a
	}
	if !slices.Contains(a.right, b) {
		a.right, b.left = append(a.right, b), append(b.left, a)
	}
}

// untangle sweeps to and fro, sorts each column by its neighbours' mean row, and
// keeps the best order that it meets.
func untangle(columns [][]*slot) {
	const sweeps = 16
	var best [][]*slot
	fewest := 0
	for sweep := range sweeps {
		for i := range columns {
			side := func(s *slot) []*slot { return s.left }
			if sweep%2 == 1 {
				i, side = len(columns)-1-i, func(s *slot) []*slot { return s.right }
			}
			sortByNeighbours(columns[i], side)
		}
		for swapped := true; swapped; {
			swapped = false
			for _, column := range columns {
				swapped = swapNeighbours(column) || swapped
			}
		}
		if n := allCrossings(columns); best == nil || n < fewest {
			best, fewest = nil, n
			for _, column := range columns {
				best = append(best, slices.Clone(column))
			}
		}
	}
	copy(columns, best)
}

// sortByNeighbours leaves a slot that has none on that side in its row.
func sortByNeighbours(column []*slot, side func(*slot) []*slot) {
	var joined []*slot
	for _, s := range column {
		if s.pull = 0; len(side(s)) > 0 {
			for _, n := range side(s) {
				s.pull += float64(n.row) / float64(len(side(s)))
			}
			joined = append(joined, s)
		}
	}
	slices.SortStableFunc(joined, func(a, b *slot) int { return cmp.Compare(a.pull, b.pull) })
	for row, s := range column {
		if len(side(s)) > 0 {
			column[row], joined = joined[0], joined[1:]
		}
		column[row].row = row
	}
}

func swapNeighbours(column []*slot) (swapped bool) {
	for row := 1; row < len(column); row++ {
		a, b := column[row-1], column[row]
		if crossings(b.left, a.left)+crossings(b.right, a.right) < crossings(a.left, b.left)+crossings(a.right, b.right) {
			column[row-1], column[row], a.row, b.row, swapped = b, a, row, row-1, true
		}
	}
	return swapped
}

// crossings counts how often the wires of an upper slot cross those of a lower one.
func crossings(ofUpper, ofLower []*slot) (n int) {
	for _, a := range ofUpper {
		for _, b := range ofLower {
			if a.row > b.row {
				n++
			}
		}
	}
	return n
}

func allCrossings(columns [][]*slot) (n int) {
	for _, column := range columns {
		for row, upper := range column {
			for _, lower := range column[row+1:] {
				n += crossings(upper.right, lower.right)
			}
		}
	}
	return n
}

// align moves slots towards their neighbours' height, and returns the bottom.
func align(columns [][]*slot, top int) (bottom int) {
	const rounds = 40
	for range rounds {
		for _, column := range columns {
			pack(column)
		}
	}
	all := slices.Concat(columns...)
	highest := slices.MinFunc(all, func(a, b *slot) int { return cmp.Compare(a.y, b.y) }).y
	for _, s := range all {
		s.y += top + nodeHeight/2 - highest
		bottom = max(bottom, s.y+nodeHeight/2)
	}
	return bottom
}

// pack keeps a column's order and spacing. Slots that would overlap move as one
// block, to the mean of where their neighbours pull them.
func pack(column []*slot) {
	type block struct{ first, sum, weight int } // its column would start at sum/weight
	var blocks []block
	offsets := make([]int, len(column))
	for row, s := range column {
		if row > 0 {
			offsets[row] = offsets[row-1] + (column[row-1].room()+s.room())/2
		}
		b := block{first: row}
		for _, n := range slices.Concat(s.left, s.right) {
			weight := 1
			if !s.isBox && !n.isBox {
				weight = 4 // keeps a long edge straight
			}
			b.sum, b.weight = b.sum+weight*(n.y-offsets[row]), b.weight+weight
		}
		for b.weight = max(b.weight, 1); len(blocks) > 0; blocks = blocks[:len(blocks)-1] {
			above := blocks[len(blocks)-1]
			if above.sum/above.weight <= b.sum/b.weight {
				break
			}
			b = block{above.first, above.sum + b.sum, above.weight + b.weight}
		}
		blocks = append(blocks, b)
	}
	for row, s := range column {
		if len(blocks) > 1 && blocks[1].first == row {
			blocks = blocks[1:]
		}
		s.y = blocks[0].sum/blocks[0].weight + offsets[row]
	}
}

func (s *slot) room() int {
	if s.isBox {
		return nodeHeight + nodeGap
	}
	return laneGap
}

// spread leaves more room after a column whose edges cross or are steep, and returns
// where the last one ends.
func spread(columns [][]*slot) (right int) {
	x := margin
	for _, column := range columns {
		gap := min(maxGap, minGap+2*allCrossings([][]*slot{column}))
		for _, s := range column {
			s.x = x
			for _, n := range s.right {
				gap = max(gap, min(maxGap, max(n.y-s.y, s.y-n.y)/4))
			}
		}
		right, x = x+nodeWidth, x+nodeWidth+gap
	}
	return right
}
