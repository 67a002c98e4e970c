apiVersion: v2
name: awkward
description: "All that a release's digests depend on: <hooks> & tests, subcharts, naïve text"
version: 0.3.0-rc.1+build.5
appVersion: "1.10"
type: application
kubeVersion: ">=1.20.0-0"
home: https://example.com/?a=1&b=2
icon: https://example.com/icon.png
sources: [https://example.com/source]
keywords: [one, två]
maintainers:
  - name: Example team
    email: team@example.com
    url: https://example.com/team
annotations:
  zeta: last
  example.com/changes: |
    - first <line>
    - second & last
dependencies:
  - name: part
    version: 1.x
    alias: left
    condition: left.enabled
    import-values:
      - shared
      - {child: size, parent: leftSize}
  - name: part
    version: 1.x
    alias: right
    repository: https://example.com/charts
    tags: [sides]
  - name: unused
    version: 1.0.0
    condition: unused.enabled
