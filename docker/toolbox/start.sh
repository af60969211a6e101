#!/bin/sh
# Starts the runner in a run's own image.
export PATH="/opt/toolbox/first:$PATH:/opt/toolbox/last"
# The toolbox's git has certificates of its own, but the image's may hold a team's own authority.
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [ ! -s $bundle ] || export GIT_SSL_CAINFO="${GIT_SSL_CAINFO:-$bundle}"
done
exec /opt/toolbox/programs/bin/node /opt/toolbox/dist/runner.cjs
