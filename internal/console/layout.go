package console

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/internal/insight"
)

// Sizes in the picture, in pixels. The shapes are drawn for this node size.
const (
	nodeWidth, nodeHeight = 136, 38

	columns  = 8 // a layer with more nodes wraps
	column   = 148
	width    = columns*column + 16
	rowGap   = 12
	layerGap = 52
	margin   = 28
)

// A box is a node with its place.
type box struct {
	insight.Node
	X, Y int // of its top left corner

	needs, neededBy []*box
	layer           int
	visit           int // one of the three below
}

const (
	unvisited = iota
	visiting
	visited
)

// settle puts a box one layer above the highest that it needs. An edge that
// closes a cycle doesn't count, and so is the one that points upwards.
func (b *box) settle() {
	if b.visit != unvisited {
		return
	}
	b.visit = visiting
	for _, needed := range b.needs {
		if needed.settle(); needed.visit == visited {
			b.layer = max(b.layer, needed.layer+1)
		}
	}
	b.visit = visited
}

// layers sorts boxes from the consumers at the top down to what needs nothing.
// Those with no edge at all are apart.
func layers(boxes []*box) (connected [][]*box, apart []*box) {
	for _, b := range boxes {
		if len(b.needs)+len(b.neededBy) == 0 {
			apart = append(apart, b)
			continue
		}
		b.settle()
		for len(connected) <= b.layer {
			connected = append(connected, nil)
		}
		connected[b.layer] = append(connected[b.layer], b)
	}
	slices.Reverse(connected)
	return connected, apart
}

// stack places layers from top down, and returns where the last one ends. Each
// sweep draws boxes towards their neighbours, which untangles most edges.
func stack(layers [][]*box, top int) (bottom int) {
	const sweeps = 6
	for sweep := range sweeps {
		bottom = top - layerGap
		for _, layer := range layers {
			if sweep > 0 {
				pull := make(map[*box]int, len(layer))
				for _, b := range layer {
					pull[b] = b.meanOfNeighbours()
				}
				slices.SortStableFunc(layer, func(a, b *box) int { return cmp.Compare(pull[a], pull[b]) })
			}
			bottom = place(layer, bottom+layerGap)
		}
	}
	return bottom
}

func (b *box) meanOfNeighbours() int {
	sum, neighbours := 0, slices.Concat(b.needs, b.neededBy)
	for _, n := range neighbours {
		sum += n.X
	}
	return sum / len(neighbours)
}

// place fills a layer column by column, so that its order runs from left to
// right however many rows it takes. It returns where the layer ends.
func place(layer []*box, top int) int {
	rows := (len(layer) + columns - 1) / columns
	used := (len(layer) + rows - 1) / rows
	step := min(columns*column/used, column*3/2)
	left := (width - (used-1)*step - nodeWidth) / 2
	for i, b := range layer {
		b.X, b.Y = left+i/rows*step, top+i%rows*(nodeHeight+rowGap)
	}
	return top + rows*(nodeHeight+rowGap) - rowGap
}
