package source

import (
	"maps"

	"github.com/depbroker/depbroker/internal/peers"
)

// next gives the offers in some replies, and keeps the parsed form of each app that has not changed.
func (last offers) next(replies map[string]*peers.Offer) offers {
	if replies == nil {
		return nil
	}
	next := offers{}
	for peer, reply := range replies {
		if known, found := last[peer]; found && known.etag == reply.ETag {
			next[peer] = known
			continue
		}
		next[peer] = offer{reply.ETag, make(map[string]*version, len(reply.Apps))}
		for name, text := range reply.Apps {
			known := last[peer].apps[name]
			if known == nil || known.Object != text {
				known = &version{Object: text, Place: "peer " + peer}
				known.extract = known // peers.ReadOffer has kept only what a peer may set
			}
			next[peer].apps[name] = known
		}
	}
	return next
}

func (last offers) same(other offers) bool {
	return (last == nil) == (other == nil) && maps.EqualFunc(last, other, func(a, b offer) bool { return a.etag == b.etag })
}
