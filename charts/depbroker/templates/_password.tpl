{{/*
The password that `depbroker credentials` gives for .user at the time .issued,
from the text of a key file in .key. Helm has SHA-256 but no HMAC, so this builds
it as RFC 2104 does. With a Job instead, an install would wait for a pod.
*/}}
{{- define "depbroker.password" -}}
{{- if not (regexMatch "^depbroker-key-v1:[0-9a-fA-F]{64}$" (trim .key)) -}}
{{- fail "key.existingSecret: its \"key\" must be \"depbroker-key-v1:\" and 64 hex digits" -}}
{{- end -}}
{{- $head := printf "db1-%s000000-" (mustToDate "2006-01-02T15:04:05Z07:00" .issued | unixEpoch) -}}
{{- $block := print (trim .key | trimPrefix "depbroker-key-v1:") (repeat 64 "0") -}}
{{- $innerKey := include "depbroker.xor" (dict "hex" $block "with" 0x36) -}}
{{- $outerKey := include "depbroker.xor" (dict "hex" $block "with" 0x5c) -}}
{{- $inner := print (include "depbroker.unhex" $innerKey) $head .user | sha256sum -}}
{{- $head }}{{ include "depbroker.unhex" (print $outerKey $inner) | sha256sum | trunc 32 -}}
{{- end -}}

{{/* Each byte of .hex XOR the byte .with, in hex. */}}
{{- define "depbroker.xor" -}}
{{- range regexFindAll ".." .hex -1 -}}
  {{- $byte := int (print "0x" .) -}}
  {{- $result := 0 -}}
  {{- range $bit := list 1 2 4 8 16 32 64 128 -}}
    {{- $result = mod (add (div $byte $bit) (div $.with $bit)) 2 | mul $bit | add $result -}}
  {{- end -}}
  {{- printf "%02x" $result -}}
{{- end -}}
{{- end -}}

{{/* The bytes that some hex stands for. Helm's only decoder of hex is its URL parser. */}}
{{- define "depbroker.unhex" -}}
{{- (urlParse (print "/" (regexReplaceAll ".." . "%${0}"))).path | trimPrefix "/" -}}
{{- end -}}
