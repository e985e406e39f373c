package callers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// RulesLabel marks the ConfigMaps in which the broker leaves the gate its rules. There is
// one for each exported app, in the broker's own namespace.
const RulesLabel = v1.Group + "/gate-rules"

const (
	// rulesKey holds compressed JSON, because the namespaces that peers may report don't fit a ConfigMap as text.
	rulesKey      = "rules.json.gz"
	maxRulesBytes = 16 << 20
)

// Rules are what the gate knows of one app.
type Rules struct {
	Namespace string  `json:"namespace"`
	App       string  `json:"app"`
	Issuers   Allowed `json:"issuers"`
}

// RulesName names the ConfigMap of an app. No two exported apps have the same name.
func RulesName(app string) string { return "depbroker-gate." + app }

// ConfigMap returns r as the broker writes it in its namespace.
func (r Rules) ConfigMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: RulesName(r.App), Labels: map[string]string{RulesLabel: "true"}},
		BinaryData: map[string][]byte{rulesKey: pack(r)},
	}
}

// ReadRules is the reverse of ConfigMap.
func ReadRules(from *corev1.ConfigMap) (r Rules, _ error) {
	err := unpack(from.BinaryData[rulesKey], &r)
	if err == nil && from.Name != RulesName(r.App) {
		err = fmt.Errorf("it is about the app %.100q", r.App)
	}
	if err != nil {
		return Rules{}, fmt.Errorf("reading %s of the ConfigMap %s: %w", rulesKey, from.Name, err)
	}
	return r, nil
}

func pack(value any) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(packer).Encode(value) // our own types always encode, and a buffer takes every write
	_ = packer.Close()
	return packed.Bytes()
}

func unpack(packed []byte, into any) error {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(text, maxRulesBytes)).Decode(into)
}
