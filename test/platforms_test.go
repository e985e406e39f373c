package test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// A realAddress is a row of addresses.tsv.
type realAddress struct{ place, caller, setting, service, port string }

// realAddresses returns them by platform.
func realAddresses(t *testing.T) map[string][]realAddress {
	t.Helper()
	text, err := os.ReadFile(need.Shared(t, "real/platforms/addresses.tsv"))
	must(t, "read the addresses", err)
	table := csv.NewReader(bytes.NewReader(text))
	table.Comma = '\t'
	rows, err := table.ReadAll()
	must(t, "parse the addresses", err)
	all := map[string][]realAddress{}
	for _, row := range rows[1:] {
		all[row[0]] = append(all[row[0]], realAddress{row[1], row[3], row[4], row[5], row[6]})
	}
	return all
}

func servicesOf(t *testing.T, platform string) (services []corev1.Service) {
	t.Helper()
	must(t, "read the platform", filepath.WalkDir(need.Shared(t, "real/platforms/"+platform), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); err == nil; {
			var object json.RawMessage
			var service corev1.Service
			if err = documents.Decode(&object); json.Unmarshal(object, &service) == nil && service.Kind == "Service" {
				services = append(services, service)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}))
	return services
}

func TestEveryRealAddressCanBeWrittenAsKeys(t *testing.T) {
	t.Parallel()
	for platform, addresses := range realAddresses(t) {
		w, called := harness.New(t), map[string][]string{}
		args, want := []string{"run", "--manifests=services", "--default-namespace=shop"}, ""
		printenv := []string{"--", "printenv"}
		for i, a := range addresses {
			if !slices.Contains(called[a.service], a.port) {
				called[a.service] = append(called[a.service], a.port)
			}
			plan := a.service
			if called[a.service][0] != a.port {
				plan += "-" + a.port
			}
			args, printenv = append(args, fmt.Sprintf("--key=K%d={%s/%s:host}:{%[2]s/%[3]s:port}", i, a.service, plan)), append(printenv, fmt.Sprint("K", i))
			want += a.service + ".shop.svc:" + a.port + "\n"
		}
		for _, s := range servicesOf(t, platform) {
			if called[s.Name] != nil {
				s.ObjectMeta = metav1.ObjectMeta{
					Name: s.Name, Labels: map[string]string{"depbroker.dev/app": s.Name}, Annotations: map[string]string{"depbroker.dev/ports": strings.Join(called[s.Name], ",")},
				}
				text, err := json.Marshal(s)
				must(t, "write a Service", err)
				w.Write("services/"+s.Name+".json", string(text))
			}
		}
		if diff := cmp.Diff(want, w.Run(append(args, printenv...)...).Stdout); diff != "" {
			t.Errorf("%s:\n%s", platform, diff)
		}
	}
}
