# Targets: plane; runner (for shell and stub); one for each harness; session (every CLI); and agents,
# the worker of docker-compose.yml. The chart expects the tag <registry>/metaprompt-<target>:<tag>.
# Debian 13, as jj needs git 2.41 to fetch and push.
ARG NODE_IMAGE=node:24-trixie-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.3

FROM ${NODE_IMAGE} AS base
RUN apt-get update \
  && apt-get install -y --no-install-recommends bash ca-certificates curl git git-lfs openssh-client \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 1000 -g 1000 /var/lib/metaprompt /workspace \
  && ln -s /opt/metaprompt/dist/cli.mjs /usr/local/bin/metaprompt \
  && ln -s /opt/metaprompt/dist/cli.mjs /usr/local/bin/mp

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM base AS installer
COPY --from=micromamba /usr/bin/micromamba /usr/local/bin/micromamba

FROM base AS build
WORKDIR /opt/metaprompt
COPY package.json package-lock.json .npmrc ./
# The three CLIs that go are a gigabyte that only the tests use.
RUN --mount=type=cache,target=/root/.npm npm ci --ignore-scripts --no-audit --no-fund \
  && rm -rf node_modules/@anthropic-ai/claude-code* node_modules/@openai/codex* node_modules/opencode-*
COPY . .
RUN node scripts/build.mjs

# What the plane loads. Temporal's package also has its Rust source, and a library for every other platform.
FROM base AS dependencies
WORKDIR /opt/metaprompt
COPY package.json package-lock.json .npmrc ./
RUN --mount=type=cache,target=/root/.npm npm ci --omit=dev --ignore-scripts --no-audit --no-fund \
  && find node_modules -type f \( -name '*.map' -o -name '*.d.ts' \) -delete \
  && rm -rf node_modules/@temporalio/core-bridge/sdk-core \
  && find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

# The programs that the plane pins, for the agents target. With skopeo and umoci it also installs those for images.
FROM installer AS tools
RUN apt-get update && apt-get install -y --no-install-recommends skopeo umoci
COPY --from=build /opt/metaprompt/package.json /opt/metaprompt/
COPY --from=build /opt/metaprompt/dist /opt/metaprompt/dist
COPY --from=dependencies /opt/metaprompt/node_modules /opt/metaprompt/node_modules
RUN METAPROMPT_CACHE=/opt/tools metaprompt install-tools && rm -rf /opt/tools/mamba

# What a pod brings in beside a run's own image.
FROM installer AS toolbox
COPY docker/toolbox/install.sh /tmp/
RUN sh /tmp/install.sh && rm -rf /opt/toolbox/mamba

FROM base AS plane
COPY --from=dependencies /opt/metaprompt/node_modules /opt/metaprompt/node_modules
COPY --from=build /opt/metaprompt/package.json /opt/metaprompt/
COPY --from=build /opt/metaprompt/dist /opt/metaprompt/dist
ENV METAPROMPT_HOME=/var/lib/metaprompt
USER 1000:1000
EXPOSE 3333
CMD ["metaprompt", "up", "--host", "0.0.0.0"]

# What agents expect of a machine, for a run that names no image of its own.
FROM base AS workbench
RUN apt-get update \
  && apt-get install -y --no-install-recommends build-essential jq less procps python3 ripgrep tmux unzip \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/toolbox/programs/bin/jj /usr/local/bin/jj
COPY --from=toolbox /opt/toolbox /opt/toolbox

# Each CLI is installed under /opt/cli, so that the targets below can take any mix of them.
FROM base AS claude-code-cli
ARG CLAUDE_CODE_VERSION=2.1.358
RUN --mount=type=cache,target=/root/.npm \
  npm install --global --prefix /opt/cli --allow-scripts=@anthropic-ai/claude-code "@anthropic-ai/claude-code@${CLAUDE_CODE_VERSION}"

FROM base AS codex-cli
ARG CODEX_VERSION=0.177.4
RUN --mount=type=cache,target=/root/.npm \
  npm install --global --prefix /opt/cli "@openai/codex@${CODEX_VERSION}"

FROM base AS opencode-cli
ARG OPENCODE_VERSION=1.19.5
RUN --mount=type=cache,target=/root/.npm \
  npm install --global --prefix /opt/cli --allow-scripts=opencode-ai "opencode-ai@${OPENCODE_VERSION}"

FROM base AS gemini-cli
ARG GEMINI_VERSION=0.72.0
RUN --mount=type=cache,target=/root/.npm \
  npm install --global --prefix /opt/cli "@google/gemini-cli@${GEMINI_VERSION}"

FROM base AS cursor-cli
ARG CURSOR_VERSION=2026.10.12-d47ca18
ARG CURSOR_DOWNLOADS=https://downloads.cursor.com/lab
RUN mkdir -p /opt/cli/bin /opt/cli/lib/cursor \
  && curl -fsSL -o /tmp/cursor.tar.gz "${CURSOR_DOWNLOADS}/${CURSOR_VERSION}/linux/$(node -p process.arch)/agent-cli-package.tar.gz" \
  && tar -xzf /tmp/cursor.tar.gz --strip-components 1 --no-same-owner -C /opt/cli/lib/cursor \
  && ln -s ../lib/cursor/cursor-agent /opt/cli/bin/cursor-agent \
  && /opt/cli/bin/cursor-agent --version

FROM workbench AS runner
COPY docker/toolbox/copy.sh docker/toolbox/check-image.sh docker/toolbox/start.sh /opt/toolbox/
COPY --from=build /opt/metaprompt/package.json /opt/metaprompt/
COPY --from=build /opt/metaprompt/dist /opt/metaprompt/dist
ENV PATH=/opt/cli/bin:$PATH
USER 1000:1000
WORKDIR /workspace
CMD ["node", "/opt/metaprompt/dist/runner.cjs"]

FROM runner AS claude-code
COPY --from=claude-code-cli /opt/cli /opt/cli

FROM runner AS codex
COPY --from=codex-cli /opt/cli /opt/cli

FROM runner AS opencode
COPY --from=opencode-cli /opt/cli /opt/cli

FROM runner AS gemini
COPY --from=gemini-cli /opt/cli /opt/cli

FROM runner AS cursor
COPY --from=cursor-cli /opt/cli /opt/cli

# This agent runs at AWS, so it has no program here.
FROM runner AS agentcore

FROM claude-code AS session
COPY --from=codex-cli /opt/cli /opt/cli
COPY --from=opencode-cli /opt/cli /opt/cli
COPY --from=gemini-cli /opt/cli /opt/cli
COPY --from=cursor-cli /opt/cli /opt/cli

FROM session AS agents
USER root
RUN apt-get update && apt-get install -y --no-install-recommends skopeo umoci && rm -rf /var/lib/apt/lists/*
USER 1000:1000
COPY --from=dependencies /opt/metaprompt/node_modules /opt/metaprompt/node_modules
COPY --from=tools /opt/tools /opt/tools
ENV METAPROMPT_HOME=/var/lib/metaprompt METAPROMPT_CACHE=/opt/tools
WORKDIR /var/lib/metaprompt
CMD ["metaprompt", "up", "--role", "worker", "--host", "0.0.0.0"]
