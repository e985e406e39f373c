package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	exactjson "sigs.k8s.io/json"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const (
	versionHeader = "X-Broker-Api-Version"
	maxBodyBytes  = 256 << 10
	maxIDBytes    = lifecycle.MaxIDBytes
	maxNesting    = 64
)

// A request is one to an OSB route.
type request struct {
	*web.Request
	body  []byte
	asked lifecycle.Request
}

type handler func(*request) (reply, error)

// A reply is a web.Reply.
type reply struct {
	Status int
	Body   any
}

var (
	ok      = reply{http.StatusOK, struct{}{}}
	created = reply{http.StatusCreated, struct{}{}}
	gone    = reply{http.StatusGone, struct{}{}}
)

// checked makes the checks that all OSB routes share, in the order that the API
// promises: credentials, version, size, then the shape of the ids.
func checked(site *web.Site, handle handler) web.Handler {
	return func(from *web.Request) (web.Reply, error) {
		r := &request{Request: from}
		r.Ref = store.Ref{Key: store.Key{Base: r.Segment("namespace"), Instance: r.Segment("instance")}, Binding: r.Segment("binding")}
		platform, _, _ := strings.Cut(r.Header.Get(web.OriginatingIdentityHeader), " ")
		r.asked = lifecycle.Request{Ref: r.Ref, IdentityPlatform: lifecycle.Clip(platform, maxIDBytes)}

		err := site.SignIn(from)
		if err == nil {
			err = authorize(r.User, r.asked.Base)
		}
		if err == nil {
			err = checkVersion(r.Header.Get(versionHeader))
		}
		if err == nil {
			err = r.readBody()
		}
		if err == nil {
			err = errors.Join(checkID("the instance id", r.asked.Instance), checkID("the binding id", r.asked.Binding))
		}
		if err == nil && r.Rules == nil {
			err = web.ErrNotReady
		}
		if err != nil {
			return web.Reply{}, err
		}
		answer, err := handle(r)
		return web.Reply(answer), err
	}
}

// An operation is one of the lifecycle's.
type operation func(context.Context, lifecycle.Request) (lifecycle.Result, error)

// call runs what the request asks for, and keeps the outcome for the log.
func (r *request) call(run operation) (lifecycle.Result, error) {
	result, err := run(r.Context(), r.asked)
	r.Instance, r.Change = result.Instance, string(result.Change)
	refusal, _ := errors.AsType[*lifecycle.Error](err)
	if why := cmp.Or(refusal, result.Waiting, result.Gone); why != nil && why.Missing != nil {
		r.Writer.Header().Set(osb.MissingHeader, strings.Join(why.Missing, ","))
	}
	return result, err
}

func checkVersion(version string) error {
	if minor, ok := strings.CutPrefix(version, "2."); !ok || minor == "" || strings.Trim(minor, "0123456789") != "" {
		return respond.Fail(http.StatusPreconditionFailed, "the header X-Broker-API-Version is %.20q; send a version 2.x, such as 2.17", version)
	}
	return nil
}

func checkID(what, id string) error {
	switch {
	case len(id) > maxIDBytes:
		return web.BadRequest("%s has %d bytes, over the limit of %d", what, len(id), maxIDBytes)
	case !utf8.ValidString(id):
		return web.BadRequest("%s is not text in UTF-8", what)
	}
	return nil
}

var errTooLarge = respond.Fail(http.StatusRequestEntityTooLarge, "the request's body is over the limit of %d KiB", maxBodyBytes>>10)

func (r *request) readBody() (err error) {
	if r.ContentLength > maxBodyBytes {
		return errTooLarge
	}
	if r.ContentLength == 0 {
		return nil
	}
	r.body, err = io.ReadAll(http.MaxBytesReader(r.Writer, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errTooLarge
	}
	if err != nil {
		return web.BadRequest("the request's body did not arrive whole").Because(err.Error())
	}
	return nil
}

// decode reads the body into r.asked, and checks the part of its shape that all writes share.
func (r *request) decode() (body osb.Request, err error) {
	text := bytes.TrimSpace(bytes.TrimPrefix(r.body, []byte("\ufeff")))
	if !bytes.HasPrefix(text, []byte("{")) {
		return body, web.BadRequest("the body must be a JSON object")
	}
	if nesting(text) > maxNesting {
		return body, web.BadRequest("the body's nesting is over the limit of %d levels", maxNesting)
	}
	// encoding/json would take an unknown field "Plan_ID" for plan_id.
	if err := exactjson.UnmarshalCaseSensitivePreserveInts(text, &body); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			want := "an object"
			if wrong.Type.Kind() == reflect.String {
				want = "a string"
			}
			return body, web.BadRequest("%s must be %s, not a JSON %s", wrong.Field, want, wrong.Value)
		}
		return body, web.BadRequest("the body is not valid JSON: %v", err)
	}
	if !osb.IsEmpty(body.Parameters) && body.Parameters[0] != '{' {
		return body, web.BadRequest("parameters must be a JSON object")
	}
	q := &r.asked
	q.ServiceID, q.PlanID, q.Parameters, q.MaintenanceVersion = body.ServiceID, body.PlanID, body.Parameters, body.MaintenanceInfo.Version
	if r.URL.RawQuery != "" {
		q.AcceptsIncomplete, _ = strconv.ParseBool(r.URL.Query().Get("accepts_incomplete"))
	}
	if c := body.Context; c != nil {
		q.Namespace, q.InstanceName = c.Namespace, lifecycle.Clip(c.InstanceName, maxIDBytes)
		q.Platform = lifecycle.Clip(c.Platform, maxIDBytes)
	}
	switch claimed := q.Namespace; {
	case claimed == "":
	case r.asked.Base != "" && claimed != r.asked.Base:
		return body, web.BadRequest("context.namespace is %.255q, but this URL serves the namespace %q", claimed, r.asked.Base)
	case !names.IsLabel(claimed):
		return body, web.BadRequest("context.namespace %.255q is not a namespace's name; %s", claimed, names.LabelRule)
	}
	return body, nil
}

// nesting is how deep the objects and lists of some JSON go.
func nesting(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{', c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}', c == ']':
			depth--
		}
	}
	return deepest
}

func requireIDs(serviceID, planID, where string) error {
	switch {
	case serviceID == "":
		return missing("service_id", where)
	case planID == "":
		return missing("plan_id", where)
	}
	return nil
}

func missing(id, where string) error {
	return web.BadRequest("%s is missing from the %s; take it from the catalog", id, where)
}
