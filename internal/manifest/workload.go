package manifest

import (
	"reflect"
	"slices"
)

// workloadKinds are read only by a Set that has ReadsWorkloads.
var workloadKinds = map[string]kind{
	"Deployment":  {"apps/v1", readWorkload},
	"StatefulSet": {"apps/v1", readWorkload},
	"DaemonSet":   {"apps/v1", readWorkload},
	"Job":         {"batch/v1", readWorkload},
	"CronJob":     {"batch/v1", readWorkload},
	"ConfigMap":   {coreAPIVersion, readSettings},
	"Secret":      {coreAPIVersion, readSettings},
}

// A Workload is an object that runs pods, with the parts of them that may hold an address.
type Workload struct {
	*Object
	Kind, Namespace string
	// Owner is the kind of the object that made it, or "".
	Owner string
	Pod   PodTemplate
}

// PodPath is the JSON Pointer to the spec of its pods.
func (w *Workload) PodPath() string {
	if w.Kind == "CronJob" {
		return "/spec/jobTemplate/spec/template/spec"
	}
	return "/spec/template/spec"
}

// A PodTemplate has the fields of Kubernetes' type that adopt reads.
type PodTemplate struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		InitContainers []Container `json:"initContainers"`
		Containers     []Container `json:"containers"`
		Volumes        []struct {
			Name      string `json:"name"`
			ConfigMap KeyRef `json:"configMap"`
			Projected struct {
				Sources []struct {
					ConfigMap KeyRef `json:"configMap"`
				} `json:"sources"`
			} `json:"projected"`
		} `json:"volumes"`
	} `json:"spec"`
}

// A Container is one of a PodTemplate's.
type Container struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	Args    []string `json:"args"`
	Env     []struct {
		Name      string `json:"name"`
		Value     string `json:"value"`
		ValueFrom *struct {
			ConfigMapKeyRef KeyRef `json:"configMapKeyRef"`
			SecretKeyRef    KeyRef `json:"secretKeyRef"`
			FieldRef        struct {
				FieldPath string `json:"fieldPath"`
			} `json:"fieldRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		Prefix       string `json:"prefix"`
		ConfigMapRef KeyRef `json:"configMapRef"`
		SecretRef    KeyRef `json:"secretRef"`
	} `json:"envFrom"`
}

// A KeyRef names a ConfigMap or a Secret, and perhaps one of its keys.
type KeyRef struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

func readWorkload(d *decoder, into *Set) {
	type job struct {
		Template PodTemplate `json:"template"`
	}
	meta, spec := decodeObject[struct {
		Template    PodTemplate `json:"template"`
		JobTemplate struct {
			Spec job `json:"spec"`
		} `json:"jobTemplate"`
	}](d)
	w := &Workload{Object: d.Object, Kind: d.kind, Namespace: meta.Namespace, Pod: spec.Template}
	if d.kind == "CronJob" {
		w.Pod = spec.JobTemplate.Spec.Template
	}
	for _, owner := range find(members(find(members(d.node), "metadata").value), "ownerReferences").value.Content {
		w.Owner = printable(find(members(owner), "kind").text())
	}
	w.lines, into.Workloads = nil, append(into.Workloads, w) // its errors have their lines already
}

// Settings are a ConfigMap, or the names of a Secret's keys with no values.
type Settings struct {
	Kind, Namespace, Name string
	Data                  map[string]string
}

func readSettings(d *decoder, into *Set) {
	meta, _ := decodeObject[struct{}](d)
	s, top := &Settings{d.kind, meta.Namespace, meta.Name, map[string]string{}}, members(d.node)
	for _, m := range slices.Concat(members(find(top, "data").value), members(find(top, "stringData").value)) {
		if s.Data[m.key] = ""; d.kind == "ConfigMap" {
			var value string
			d.decodeMember(m, keyField("data", m.key), 0, reflect.ValueOf(&value).Elem())
			s.Data[m.key] = value
		}
	}
	if d.Errors == nil { // or else it counts as unknown
		into.Settings = append(into.Settings, s)
	}
	d.Findings = Findings{}
}
