package dependencies

import v1 "github.com/depbroker/depbroker/internal/api/v1"

func keys(t team) {
	t.app("basket", 7070, "")
	t.depend("basket", `keys: {BASKET_ADDR: "{host}:{port}"}`)
	t.wantSecret("basket-binding", files{"BASKET_ADDR": "basket-api.default.svc:7070"})
	if uri := t.wantReady("basket", v1.ReasonBound, "").Status.URI; uri != "basket-api.default.svc:7070" {
		t.Errorf("the status has the URI %q", uri)
	}

	t.depend("web", `app: dependency-bundle, consumer: web, keys: {A: "{basket:port}", B: "{wallet:port}"}`)
	t.wantReady("web", v1.ReasonWaiting, `has no app "wallet"`)
	t.wantSecret("web-binding", nil)
	t.app("wallet", 8000, "")
	t.wantSecret("web-binding", files{"A": "7070", "B": "8000"})

	t.hide("wallet")
	t.wantReady("web", v1.ReasonWithdrawn, `has no app "wallet"`)
	t.app("basket", 7071, "")
	t.wantSecret("web-binding", files{"A": "7071", "B": "8000"})

	t.depend("web", `app: dependency-bundle, consumer: web, keys: {A: "{basket:prot}"}`)
	t.wantReady("web", v1.ReasonInvalid, `did you mean "port"?`)
	t.wantSecret("web-binding", files{"A": "7071", "B": "8000"})
}

func planIsFollowed(t team) {
	t.app("sessions", 8000, "")
	t.depend("sessions", "")
	t.depend("pinned", "app: sessions, plan: api")
	t.wantReady("sessions", v1.ReasonBound, "")
	t.wantReady("pinned", v1.ReasonBound, "")

	t.apply("App", "default", "sessions", "deployments: [{name: v2, public: {port: 8000}}]")
	t.wantSecret("sessions-binding", files{"uri": "http://sessions-v2.default.svc:8000", "authenticated": "false"})
	t.wantReady("pinned", v1.ReasonWithdrawn, `sessions offers no plan "api" here, only v2`)
	t.wantSecret("pinned-binding", plain("sessions", 8000))
}
