version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These names are deprecated for other modules, and exist for this one.
      - linters: [staticcheck]
        text: "SA1019: .* is deprecated: plumbing between proffs's own packages"
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
