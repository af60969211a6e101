#!/bin/sh
# Usage: copy.sh FOLDER
# Runs in the harness's image, and fills the volume that the run's own image then has at /opt/toolbox.
set -eu
cd "$1"
cp -dR /opt/toolbox/* /opt/metaprompt/dist /opt/metaprompt/package.json .
[ -d /opt/cli/bin ] || exit 0
cp -dR /opt/cli .

for program in cli/bin/*; do
  name=${program##*/}
  # The image's own Node.js is the project's, and may be too old for a CLI.
  if head -c 64 "$program" | grep -qa '^#!.*node$'; then
    printf '#!/bin/sh\nexec /opt/toolbox/programs/bin/node /opt/toolbox/%s "$@"\n' "$program" >"first/$name"
    chmod +x "first/$name"
  else
    ln -sf "../$program" "first/$name"
  fi
done
