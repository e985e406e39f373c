{{- /* RBAC can't limit a write to one field, to Secrets with a certain owner, or to our own NetworkPolicies and ConfigMaps. This does. */ -}}

{{- /* Takes (list NEW OLD KEY...). CEL for: two maps differ in no other keys than these. */ -}}
{{- define "depbroker.sameBut" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $keys := slice . 2 | toJson -}}
{{ $new }}.all(k, k in {{ $keys }} || k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) && {{ $old }}.all(k, k in {{ $keys }} || k in {{ $new }})
{{- end -}}

{{- $managed := include "depbroker.managed" . | splitList "," | compact }}
{{- $configMaps := or (include "depbroker.gate" .) (include "depbroker.dependencyConfigMaps" .) }}
{{- $own := list }}
{{- range without $managed "webhook" "cluster-service-broker" }}{{ $own = append $own (print (include "depbroker.name" $) "-" .) }}{{ end }}
{{- /* updatePods needs one of the first two. */ -}}
{{- $wideRights := or (include "depbroker.dependencies" .) .Values.refreshSecrets .Values.applyNetworkPolicies (include "depbroker.gate" .) $managed }}
{{- if and $wideRights (include "depbroker.hasPolicies" .) }}
{{- $name := include "depbroker.clusterName" . | quote }}
{{- $hash := "depbroker.dev/credentials-hash" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [UPDATE]}
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [validatingwebhookconfigurations], operations: [UPDATE]}
      {{- if has "cluster-service-broker" $managed }}
      - {apiGroups: [servicecatalog.k8s.io], apiVersions: [v1beta1], resources: [clusterservicebrokers], operations: [UPDATE]}
      {{- end }}
      {{- if $configMaps }}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
      {{- end }}
  matchConditions:
    - name: the-broker
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "depbroker.name" . }}"
  # A variable is evaluated only when it is used. dyn lets an object be read as a
  # map, so that fields which Kubernetes adds later are compared too.
  variables:
    - {name: kind, expression: request.kind.kind}
    - name: ownSecret
      expression: >-
        variables.kind == "Secret" && request.namespace == {{ quote .Release.Namespace }} && {{ toJson $own }}.exists(name, name == request.name) &&
        (request.operation == "CREATE" || request.operation == "UPDATE" && request.name != "{{ include "depbroker.name" . }}-key") &&
        dyn(object).type in ["Opaque", "kubernetes.io/tls"]
    - {name: teamSecret, expression: variables.kind == "Secret" && !variables.ownSecret}
    - {name: workload, expression: request.kind.group == "apps"}
    - {name: versions, expression: "[dyn(object), dyn(oldObject)].filter(s, s != null)"}
    {{- range $age, $object := dict "new" "dyn(object)" "old" "dyn(oldObject)" }}
    - {name: {{ $age }}Metadata, expression: "{{ $object }}.metadata"}
    - {name: {{ $age }}Annotations, expression: "dyn({{ $object }}.metadata.?annotations.orValue({}))"}
    - {name: {{ $age }}Spec, expression: "{{ $object }}.spec"}
    - {name: {{ $age }}TemplateMetadata, expression: "{{ $object }}.spec.template.metadata"}
    - {name: {{ $age }}TemplateAnnotations, expression: "dyn({{ $object }}.spec.template.metadata.?annotations.orValue({}))"}
    {{- end }}
    {{- if include "depbroker.dependencies" . }}
    # A backup tool restores the broker's Secret without its owner. It may get that back, with no other values.
    - name: takesBack
      expression: >-
        request.operation == "UPDATE" && size(variables.oldMetadata.?ownerReferences.orValue([])) == 0 &&
        "depbroker.dev/managed" in variables.oldMetadata.?labels.orValue({}) && "{{ $hash }}" in variables.oldAnnotations &&
        variables.newMetadata.?ownerReferences.orValue([]).all(owner, owner.kind == "Dependency") &&
        dyn(object).?data.orValue({}) == dyn(oldObject).?data.orValue({}) && dyn(object).?binaryData.orValue({}) == dyn(oldObject).?binaryData.orValue({})
    {{- else }}
    - {name: takesBack, expression: "false"}
    {{- end }}
    - name: owned
      expression: >-
        (variables.takesBack ? [dyn(object)] : variables.versions).all(s, s.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false) && (
            owner.kind == "Dependency" && owner.apiVersion.startsWith("depbroker.dev/") ||
            owner.kind == "ServiceBinding" && owner.apiVersion.startsWith("servicecatalog.k8s.io/") && variables.kind == "Secret")))
  validations:
    - message: depbroker may change only the CA of its webhook
      expression: >-
        variables.kind != "ValidatingWebhookConfiguration" ||
        {{ include "depbroker.sameBut" (list "variables.newMetadata" "variables.oldMetadata" "managedFields" "generation") }} &&
        size(dyn(object).webhooks) == 1 && size(dyn(oldObject).webhooks) == 1 &&
        {{ include "depbroker.sameBut" (list "dyn(object).webhooks[0]" "dyn(oldObject).webhooks[0]" "clientConfig") }} &&
        {{ include "depbroker.sameBut" (list "dyn(object).webhooks[0].clientConfig" "dyn(oldObject).webhooks[0].clientConfig" "caBundle") }}
    - message: depbroker may change only the CA of its ClusterServiceBroker
      expression: >-
        variables.kind != "ClusterServiceBroker" ||
        {{ include "depbroker.sameBut" (list "variables.newMetadata" "variables.oldMetadata" "managedFields" "generation") }} &&
        {{ include "depbroker.sameBut" (list "variables.newSpec" "variables.oldSpec" "caBundle") }}
    - message: depbroker may write only Secrets of the types Opaque and servicebinding.io/*
      expression: >-
        !variables.teamSecret || variables.versions.all(s, s.type == "Opaque" || s.type.startsWith("servicebinding.io/"))
    - message: depbroker may write only Secrets that a Dependency or a ServiceBinding owns, and owned before
      expression: >-
        !variables.teamSecret || variables.owned
    - message: depbroker may write only NetworkPolicies that are named SERVICE-dependents, and have and had the label depbroker.dev/managed
      expression: >-
        variables.kind != "NetworkPolicy" ||
        variables.versions.all(p, p.metadata.name.endsWith("-dependents") && "depbroker.dev/managed" in p.metadata.?labels.orValue({}))
    - message: depbroker may write only NetworkPolicies for ingress to some pods, from namespaces that they name
      expression: >-
        variables.kind != "NetworkPolicy" || object == null ||
        variables.newSpec.policyTypes == ["Ingress"] && size(variables.newSpec.?podSelector.?matchLabels.orValue({})) > 0 &&
        variables.newSpec.?ingress.orValue([]).all(rule, size(rule.?from.orValue([])) > 0 && rule.from.all(peer,
          peer.?namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == "kubernetes.io/metadata.name" && e.operator == "In")))
    {{- if $configMaps }}
    - message: >-
        depbroker may write only ConfigMaps that are named depbroker-gate.APP, and must give them the label depbroker.dev/gate-rules,
        or, outside the kube- namespaces, those that a Dependency owns
      expression: >-
        variables.kind != "ConfigMap"
        {{- if include "depbroker.gate" . }} ||
        request.namespace == {{ quote .Release.Namespace }} && variables.versions.all(c, c.metadata.name.startsWith("depbroker-gate.")) &&
        (object == null || "depbroker.dev/gate-rules" in variables.newMetadata.?labels.orValue({}))
        {{- end }}
        {{- if include "depbroker.dependencyConfigMaps" . }} ||
        !request.namespace.startsWith("kube-") && variables.owned
        {{- end }}
    {{- end }}
    # The API server itself changes managedFields and generation.
    - message: depbroker may change only the annotation {{ $hash }} of a pod
      expression: >-
        variables.kind != "Pod" ||
        {{ include "depbroker.sameBut" (list "variables.newMetadata" "variables.oldMetadata" "annotations" "managedFields" "generation") }} &&
        {{ include "depbroker.sameBut" (list "variables.newAnnotations" "variables.oldAnnotations" $hash) }} &&
        variables.newSpec == variables.oldSpec
    # It also counts a DaemonSet's templates in an annotation.
    - message: depbroker may change only the annotation {{ $hash }} of a workload's template
      expression: >-
        !variables.workload ||
        {{ include "depbroker.sameBut" (list "variables.newMetadata" "variables.oldMetadata" "annotations" "managedFields" "generation") }} &&
        (variables.newAnnotations == variables.oldAnnotations || variables.kind == "DaemonSet" &&
        {{ include "depbroker.sameBut" (list "variables.newAnnotations" "variables.oldAnnotations" "deprecated.daemonset.template.generation") }}) &&
        {{ include "depbroker.sameBut" (list "variables.newSpec" "variables.oldSpec" "template") }} &&
        variables.newSpec.template.spec == variables.oldSpec.template.spec &&
        {{ include "depbroker.sameBut" (list "variables.newTemplateMetadata" "variables.oldTemplateMetadata" "annotations") }} &&
        {{ include "depbroker.sameBut" (list "variables.newTemplateAnnotations" "variables.oldTemplateAnnotations" $hash) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
