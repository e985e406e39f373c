version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      static-msg: true
      key-naming-case: snake
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and printing
    rules:
      # These methods mean what their interfaces say.
      - linters: [revive]
        text: 'exported method \S+\.(Error|String|Unwrap|ServeHTTP) should have comment'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/depbroker/depbroker]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  build-tags: [e2e, durability, pods, isolation, envoy]
  allow-serial-runners: true
