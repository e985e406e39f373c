package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// A Catalog is what a broker lists for one namespace.
type Catalog struct {
	Services []struct {
		Name  string `json:"name"`
		Plans []struct {
			Name string `json:"name"`
		} `json:"plans"`
	} `json:"services"`
	JSON json.RawMessage `json:"-"` // all of it, as it was sent
}

// Catalog fetches the catalog with a request of our own, because the OSB library drops the
// fields that were added to the specification after it was written.
func (c *Client) Catalog(ctx context.Context) (listing Catalog, err error) {
	response, err := c.send(ctx, http.MethodGet, "/v2/catalog", nil)
	if err != nil {
		return Catalog{}, err
	}
	defer response.Body.Close()
	if listing.JSON, err = io.ReadAll(response.Body); err != nil {
		return Catalog{}, c.describe(err)
	}
	if json.Unmarshal(listing.JSON, &listing) != nil || listing.Services == nil {
		return Catalog{}, fmt.Errorf("%s answered, but not with a catalog; check --url", c.baseURL)
	}
	return listing, nil
}
