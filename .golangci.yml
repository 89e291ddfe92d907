version: "2"

run:
  build-tags: [lmdb]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - errorlint # errors are matched with errors.Is and errors.As
    - misspell
    - nolintlint # an exemption names its linter and gives a reason
    - revive
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - (*github.com/tyke-kv/tyke/internal/conformance.T).fails # has checked the error that it returns
        - (github.com/tyke-kv/tyke/locks.Lease).Release # is deferred, like Close
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: indent-error-flow
  exclusions:
    presets: [std-error-handling] # Close, Flush and printing
    rules:
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported: exported .* should have comment"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
