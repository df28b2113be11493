version: '3'

vars:
  CACHE: '{{.ROOT_DIR}}/.cache'
  LINTER_VERSION: 2.12.2
  LINTER: '{{.CACHE}}/golangci-lint-{{.LINTER_VERSION}}/bin/golangci-lint'
  # The end-to-end tests in which much happens at once.
  BUSY_TESTS: Kills|Crash|Worker|Node|Load|AtOnce|ExactlyOnce|Cancel|Lease|SIGTERM|Notifi|Job|Live
  # The end-to-end tests that spend their time in git, and little in the store or on goroutines.
  GIT_TESTS: Feature|Review|Accept|Undo|Fork|Checkout|Guard|Ignored|Conflict|Sandboxed

# Every task builds as a release does, so all share one set of compiled packages, also across checkouts.
env:
  CGO_ENABLED: '0'
  # Without the tag, gRPC's tracing keeps the linker from dropping unused methods.
  GOFLAGS: -buildvcs=false -trimpath -tags=grpcnotrace

tasks:
  build:
    desc: Build bin/turnlog
    cmd: go build -buildvcs=auto -o bin/turnlog ./cmd/turnlog

  release:
    desc: Build archives and their checksums into dist, and try them and `go install` outside the checkout
    vars:
      VERSION: {sh: git describe --tags --always --dirty}
    cmds:
      - rm -rf dist
      - for: {matrix: {OS: [linux, darwin], ARCH: [amd64, arm64]}}
        cmd: |
          name=turnlog_{{.VERSION}}_{{.ITEM.OS}}_{{.ITEM.ARCH}}
          GOOS={{.ITEM.OS}} GOARCH={{.ITEM.ARCH}} go build -buildvcs=true -ldflags=-s -o dist/$name/turnlog ./cmd/turnlog
          cp -R README.md CHANGELOG.md LICENSE docs dist/$name
          GOOS={{.ITEM.OS}} GOARCH={{.ITEM.ARCH}} fixtures/release/notices >dist/$name/NOTICES
          tar -C dist -czf dist/$name.tar.gz $name && rm -r dist/$name
      - cd dist && shasum -a 256 *.tar.gz >SHA256SUMS
      - go mod download
      - go test ./fixtures/release -count 1 -timeout 30m -dist {{.ROOT_DIR}}/dist

  test:
    desc: Run all tests
    # On two cores, the end-to-end tests can take longer than the default of 10 minutes. The linter runs go vet.
    cmd: go test ./... -timeout 40m -vet=off

  stores:
    desc: Run the end-to-end tests again on PostgreSQL, and on the stand-in for EventStoreDB
    cmds:
      - TURNLOG_TEST_STORE=postgres go test -vet=off -short ./fixtures/e2e ./fixtures/faults {{.ONLY}}
      - TURNLOG_TEST_STORE=esdb go test -vet=off -short ./fixtures/e2e ./fixtures/faults {{.ONLY}}

  race:
    desc: Run the race detector on the packages, and on the binary in the tests where much happens at once
    env: {CGO_ENABLED: '1', GORACE: atexit_sleep_ms=0}
    cmds:
      - go test -vet=off -race -short ./cmd/... ./commands/... ./eventstore/... ./http/... ./projections/...
      - go test -vet=off -race -short ./fixtures/e2e ./fixtures/faults -run '{{.BUSY_TESTS}}' -skip '{{.GIT_TESTS}}'

  soak:
    desc: Run the seeded tests with many seeds, kill the real binary 500 times, and break a write to a checkout at every step
    cmds:
      - go test ./fixtures/simulation -timeout 2h -v -count 1 -seeds 30000 -crash-seeds 12
      - go test ./domain/execution -run TestVerifiedMeans -timeout 1h -count 1 -seeds 100000
      - go test ./fixtures/faults -run Kills -timeout 1h -v -count 1 -kills 500
      - go test ./fixtures/faults -run Checkout -timeout 1h -count 1 -every-step
      - go test ./fixtures/e2e -run RandomEdits -timeout 1h -count 1 -edits.seeds 200
      - go test ./projections -run APlainScan -timeout 1h -count 1 -search.seeds 200
      - go test ./commands/blamer -timeout 1h -count 1 -seeds 1000
      - go test ./commands/runner/snapshot -run RandomIgnoreRules -count 1 -rules.seeds 2000

  fuzz:
    desc: Run each fuzz target for FUZZTIME, by default 10s
    # Minimizing would take all the time of a target with large inputs.
    cmd: |
      git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do
        go test "./${file%/*}" -run '^$' -fuzz "^$name\$" -fuzztime {{.FUZZTIME | default "10s"}} -fuzzminimizetime 0 </dev/null || exit 1
      done

  bench:
    desc: Run all benchmarks, for about 45 minutes; docs/performance.md has their figures
    deps: [build]
    vars: {E2E: "go test ./fixtures/e2e -timeout 1h -run '^$'"}
    cmds:
      - for: [1, 2, 3]
        cmd: TURNLOG_BIN=bin/turnlog fixtures/peers/run
      - '{{.E2E}} -bench "Hook|Console|Parked" -benchtime 200x -count 3'
      - '{{.E2E}} -bench Purge -benchtime 200x'
      - '{{.E2E}} -bench "Blame|BenchmarkCommands" -benchtime 41x'
      - '{{.E2E}} -bench "LongOutput|Year" -benchtime 3x'
      - '{{.E2E}} -bench "Retention|IdleTriggers" -benchtime 1x'
      - '{{.E2E}} -bench Webhooks -benchtime 10000x -count 3'
      - '{{.E2E}} -bench BigLog -count 3'
      - '{{.E2E}} -bench "Plan|CommandTurn|LongExecution|LongWake|Deadlines" -benchtime 1x -count 3'
      - '{{.E2E}} -bench Search -benchtime 11x'
      - '{{.E2E}} -bench Workspace -benchtime 3x'
      - '{{.E2E}} -bench "Fleet|Keepers|FullLoad" -benchtime 1x'
      - go test ./eventstore/blob -run '^$' -bench .
      - task: bench:sandbox
      - task: bench:run

  bench:run:
    desc: Time a whole run of Claude Code, plans of features, and the commands that write files
    deps: [agents]
    cmds:
      - unshare -rn sh -c "ip link set lo up && go test ./fixtures/drivers -run '^$' -bench WholeRun -benchtime 7x"
      - go test ./fixtures/e2e -timeout 1h -run '^$' -bench Features -benchtime 3x
      - go test ./fixtures/e2e -timeout 1h -run '^$' -bench Writing -benchtime 1x

  bench:sandbox:
    desc: Run the sandbox's benchmarks beside srt and bubblewrap, in a network namespace with only loopback
    deps: [agents]
    env: {TMPDIR: '{{.ROOT_DIR}}/.cache'}
    cmd: unshare -rn sh -c "ip link set lo up && go test ./fixtures/sandbox -run '^$' -bench . -benchtime 21x"

  lint:
    desc: Lint all code, for Linux and macOS
    deps: [linter]
    # The default cache is shared between checkouts, and reports findings under the path of another one.
    env: {GOLANGCI_LINT_CACHE: '{{.CACHE}}/lint'}
    cmds:
      - go mod tidy -diff
      - '{{.LINTER}} run ./...'
      - GOOS=darwin go vet ./commands/runner/...
      - cd fixtures/peers && go mod tidy -diff && {{.LINTER}} run ./...
      - cd fixtures/examples/repair/project && {{.LINTER}} run ./...

  ci:
    desc: Install what the tests need, and run all checks
    cmds:
      - task: agents
      - task: lint
      - task: test
      - task: stores
        vars: {ONLY: "-run '{{.BUSY_TESTS}}' -skip '{{.GIT_TESTS}}'"}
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
    # Compiling it takes over a minute, so conda-forge's build comes first.
    cmd: |
      micromamba create -qy -r {{.CACHE}}/micromamba -p {{dir (dir .LINTER)}} --override-channels -c conda-forge golangci-lint={{.LINTER_VERSION}} ||
        GOBIN={{dir .LINTER}} go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v{{.LINTER_VERSION}}
