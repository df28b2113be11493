version: '3'

vars:
  CACHE: '{{.ROOT_DIR}}/.cache'
  LINTER_VERSION: v2.15.0
  LINTER: '{{.CACHE}}/golangci-lint-{{.LINTER_VERSION}}/golangci-lint'

tasks:
  build:
    desc: Build bin/turnlog
    env: {CGO_ENABLED: '0'}
    cmd: go build -trimpath -o bin/turnlog ./cmd/turnlog

  test:
    desc: Run all tests
    cmd: go test ./...

  race:
    desc: Run the short tests with the race detector, also in the binary that they start
    cmd: go test -race -short ./...

  lint:
    desc: Lint all code, for Linux and macOS
    deps: [linter]
    cmds:
      - go mod tidy -diff
      - '{{.LINTER}} run ./...'
      - GOOS=darwin go vet ./commands/runner/...
      - cd fixtures/examples/repair/project && {{.LINTER}} run ./...

  ci:
    desc: Install what the tests need, and run all checks
    cmds:
      - task: agents
      - task: build
      - task: lint
      - task: test
      - task: race

  agents:
    desc: Install the pinned agent CLIs that some tests run
    sources: [fixtures/agentcli/package.json]
    generates: ['{{.CACHE}}/agents/package.json']
    cmds:
      - mkdir -p {{.CACHE}}/agents && cp fixtures/agentcli/package.json {{.CACHE}}/agents/
      - npm install --prefix {{.CACHE}}/agents --ignore-scripts --no-package-lock --no-audit --no-fund

  linter:
    internal: true
    status: ['test -x {{.LINTER}}']
    cmd: GOBIN={{dir .LINTER}} go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@{{.LINTER_VERSION}}
