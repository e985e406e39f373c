package console

// maxListed bounds each list of a peer's apps. The admin API has them all.
const maxListed = 200

// A clipped is the start of a list.
type clipped[T any] struct {
	Items []T
	More  int
}

func clip[T any](all []T) clipped[T] {
	return clipped[T]{all[:min(len(all), maxListed)], max(0, len(all)-maxListed)}
}

func loadPeers(r request) (any, error) {
	page, err := r.PeerStatuses(r.Context(), r.paging("from"))
	return scanned(r, "from", page), err
}
