package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cli/credentials"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// Write fills an empty folder, and returns env with the variables that go with it.
func (b *Bundle) Write(dir string, base cdappconfig.Base, env []string) (_, warnings []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, nil, err
	}
	out := output{files: map[string]string{}, variables: map[string]string{
		"ACG_CONFIG":         filepath.Join(dir, cdappconfig.Key),
		"DEPBROKER_BINDINGS": filepath.Join(dir, "bindings"),
	}}
	if b.CA != "" {
		out.files[caKey] = b.CA
		b.setCAPath(filepath.Join(dir, caKey))
	} else if apps := b.setCAPath(""); apps != nil {
		warnings = append(warnings, "there is no CA for "+strings.Join(apps, ", ")+", so the command gets none; pass --ca-file")
	}
	config, err := json.Marshal(b.File)
	if err == nil {
		config, err = base.Merge(config)
	}
	if err != nil {
		return nil, nil, err
	}
	out.files[cdappconfig.Key] = string(config)
	var merged cdappconfig.File
	_ = json.Unmarshal(config, &merged) // the base may have values of any type
	if _, err := os.Stat(merged.TLSCAPath); err != nil && merged.TLSCAPath != b.TLSCAPath {
		warnings = append(warnings, "--merge: tlsCAPath names a file that this machine lacks; correct or remove that field")
	}

	apps := b.plans()
	for _, app := range slices.Sorted(maps.Keys(apps)) {
		plans := slices.Sorted(maps.Keys(apps[app]))
		for _, plan := range plans {
			out.add(apps[app][plan], b.CA, app, plan)
		}
	}
	// These come last, so that the app koku-api keeps its variables beside koku/api.
	for _, app := range slices.Sorted(maps.Keys(apps)) {
		if plan := lifecycle.DefaultPlan(slices.Collect(maps.Keys(apps[app]))); plan != "" {
			out.add(apps[app][plan], b.CA, app)
		}
	}
	return credentials.Environment(env, out.variables), warnings, out.write(dir)
}

// An output has files by their relative paths, and environment variables. An empty value
// unsets a variable.
type output struct{ files, variables map[string]string }

// add gives an app, or an app's plan, the keys of its binding.
func (o output) add(e bindings.V2, ca string, name ...string) {
	if e.CACertificate == "" {
		ca = ""
	}
	for key, value := range map[string]string{"uri": e.URI, "authenticated": strconv.FormatBool(e.Authenticated), "ca_certificate": e.CACertificate, caKey: ca} {
		if value != "" {
			o.files[filepath.Join("bindings", filepath.Join(name...), key)] = value
		}
		if len(value) > credentials.MaxVariable {
			value = "" // no program would start, and the file has it
		}
		o.variables[credentials.Variable(strings.Join(name, "_")+"_"+key)] = value
	}
}

// write makes plain files, since Windows lets few users make links. The names may come
// from a broker, so it writes through an os.Root, which keeps them inside dir.
func (o output) write(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Mkdir("bindings", 0o700); err != nil {
		return err
	}
	for name, text := range o.files {
		if err = root.MkdirAll(filepath.Dir(name), 0o700); err == nil {
			err = root.WriteFile(name, []byte(text), 0o600)
		}
		if err != nil {
			return fmt.Errorf("writing the command's files: %w", err)
		}
	}
	return nil
}

// Variables fills in a bundle's keys, as NAME=value. Call it after Write, which settles the CA's path.
func (b *Bundle) Variables(keys bindings.Keys) (env []string, _ error) {
	apps, values := b.plans(), map[bindings.Reference]bindings.Values{}
	for r := range keys.References() {
		plans := slices.Sorted(maps.Keys(apps[r.App]))
		plan := cmp.Or(r.Plan, lifecycle.DefaultPlan(plans))
		v2, found := apps[r.App][plan]
		if !found {
			return nil, fmt.Errorf("%s names no plan that run can give; write %s/PLAN, with one of %q", r, r.App, plans)
		}
		values[r] = bindings.Values{V2: v2, TLS: b.hasTLS(r.App, plan)}
	}
	for name, value := range keys.Render(values) {
		env = append(env, name+"="+value)
	}
	return env, nil
}

func (b *Bundle) hasTLS(app, plan string) bool {
	return slices.ContainsFunc(b.sides(), func(s side) bool {
		return slices.ContainsFunc(*s.v1, func(e cdappconfig.V1) bool { return e.App == app && e.Name+s.suffix == plan && e.TLSPort != 0 })
	})
}
