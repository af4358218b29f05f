FROM node:24-bookworm AS dependencies
WORKDIR /src
COPY package.json package-lock.json ./
RUN --mount=type=cache,target=/root/.npm npm ci --omit=dev --ignore-scripts --no-audit --no-fund
# SQLite's sources go to the one stage that needs them.
RUN cp -r node_modules/better-sqlite3 /better-sqlite3 && rm -r node_modules/better-sqlite3/deps

# The slowest step by far. In a stage of its own, it is repeated only when this one package changes.
FROM node:24-bookworm AS sqlite
WORKDIR /src
COPY --from=dependencies /better-sqlite3 ./
RUN JOBS=max npm run build-release

FROM node:24-bookworm AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN --mount=type=cache,target=/root/.npm npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# Packing compiles, and picks the files of a release. Rebuilding links the commands.
RUN mkdir -p /out/lib/node_modules/mercurio \
 && npm pack --loglevel=warn --pack-destination /tmp \
 && tar -xzf /tmp/mercurio-*.tgz --strip-components=1 -C /out/lib/node_modules/mercurio \
 && npm rebuild --global --prefix /out --ignore-scripts

FROM node:24-bookworm-slim
# Process 1 ignores a signal that it has no handler for yet, so Node needs an init above it.
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
 && install -d /etc/mercurio \
 && install -d -o 1000 -g 0 -m 770 /var/lib/mercurio \
 && install -d -o 1000 -g 1000 /run/mercurio
LABEL org.opencontainers.image.title="Mercurio" \
      org.opencontainers.image.description="An MQTT 3.1, 3.1.1 and 5.0 broker, its client and its Kubernetes operator"
# The rest of the container's memory limit is for payloads and sockets, which are outside the heap.
ENV NODE_ENV=production NODE_OPTIONS=--max-old-space-size-percentage=60
# Kubernetes can check runAsNonRoot only against a number.
USER 1000:1000
WORKDIR /var/lib/mercurio
EXPOSE 1883
ENTRYPOINT ["tini", "--"]
CMD ["mercuriod"]
# A change to the sources replaces only the last layer.
ARG MODULES=/usr/local/lib/node_modules/mercurio/node_modules
COPY --from=dependencies /src/node_modules $MODULES
COPY --from=sqlite /src/build/Release/better_sqlite3.node $MODULES/better-sqlite3/build/Release/
COPY --from=build /out /usr/local
