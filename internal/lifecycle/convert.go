package lifecycle

import (
	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/store"
)

// StoredParameters gives a binding's parameters in the store's form.
func StoredParameters(p bindings.Parameters) store.BindingParameters {
	return store.BindingParameters{MountPath: p.MountPath, Route: p.Route, Format: string(p.Format), Keys: p.Keys}
}

// PublicParameters is the reverse of StoredParameters.
func PublicParameters(p store.BindingParameters) bindings.Parameters {
	return bindings.Parameters{MountPath: p.MountPath, Route: p.Route, Format: bindings.Format(p.Format), Keys: p.Keys}
}

func storedBinding(b bindings.Binding, apps []store.Given) store.Delivery {
	d := store.Delivery{Credentials: b.Credentials, Apps: apps}
	for _, address := range b.Endpoints {
		d.Endpoints = append(d.Endpoints, store.Address(address))
	}
	return d
}

// PublicBinding gives a delivery in the API's form.
func PublicBinding(d store.Delivery) bindings.Binding {
	b := bindings.Binding{Credentials: d.Credentials}
	for _, address := range d.Endpoints {
		b.Endpoints = append(b.Endpoints, bindings.Address(address))
	}
	return b
}
