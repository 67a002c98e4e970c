{{- /*
A hook is no part of the release, and Helm never deletes a hook that is a CRD. So no upgrade,
rollback or uninstall can remove this CRD, even after Flux has replaced it with its own.
Capabilities serve tools that render without `lookup`.
*/}}
{{- $absent := .Values.crds.helmRelease }}
{{- range list "v2" "v2beta2" "v2beta1" }}
  {{- $absent = and $absent (not ($.Capabilities.APIVersions.Has (print "helm.toolkit.fluxcd.io/" .))) }}
{{- end }}
{{- if and $absent (not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "helmreleases.helm.toolkit.fluxcd.io")) }}
{{- $hook := dict "metadata" (dict "annotations" (dict "helm.sh/hook" "pre-install,pre-upgrade")) }}
{{- merge (.Files.Get "files/helmreleases.yaml" | fromYaml) $hook | toYaml }}
{{- end }}
