# Publishes the images, the chart and the package for a tag such as v1.2.3. The repository needs the secret NPM_TOKEN.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.read.outputs.version }}
      registry: ${{ steps.read.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - id: read
        name: See that the tag, the package and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          for found in "$(jq -r .version package.json)" "$(yq .version helm/Chart.yaml)" "$(yq .appVersion helm/Chart.yaml)"; do
            [ "$found" = "$version" ] || { echo "the tag says $version, but package.json or helm/Chart.yaml says $found"; exit 1; }
          done
          printf '%s\n' "version=$version" "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  images:
    needs: version
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        target: [plane, runner, claude-code, codex, opencode, gemini, cursor, agentcore, session, agents]
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          target: ${{ matrix.target }}
          tags: ${{ needs.version.outputs.registry }}/metaprompt-${{ matrix.target }}:${{ needs.version.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true

  chart:
    needs: [version, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      REGISTRY: ${{ needs.version.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
      - name: Package the chart with these images as its default
        run: |
          yq --inplace '.image.registry = strenv(REGISTRY) | .image.tag = strenv(VERSION)' helm/values.yaml
          helm package helm
      - name: Push it
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "metaprompt-$VERSION.tgz" "oci://$REGISTRY/charts"

  # Last, since a published version of a package cannot be replaced.
  package:
    needs: chart
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci --no-audit --no-fund
      - env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          echo "${registry#https:}:_authToken=\${NPM_TOKEN}" >>~/.npmrc
          npm publish --access public
