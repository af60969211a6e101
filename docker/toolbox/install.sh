#!/bin/sh
# Installs into /opt/toolbox the programs that a pod brings in beside a run's own image.
# conda-forge's builds carry their libraries, and need nothing of that image but glibc 2.28.
set -eu
cd /opt && mkdir -p toolbox && cd toolbox
# git, jj and tmux are those of plane/tools.ts, so that a run is the same on both executors.
micromamba create --yes --quiet --root-prefix "$PWD/mamba" --prefix "$PWD/programs" --override-channels --channel conda-forge \
  git=2.56.0 jujutsu=0.40.0 tmux=3.6a git-lfs=3.7 nodejs=24 bash=5 ripgrep coreutils diffutils findutils grep sed tar

# Every such pod copies the rest, so it should be small.
(
  cd programs
  rm -rf conda-meta include man lib/node_modules lib/perl5 share/doc share/info share/locale share/man bin/perl*
  find . -name '*.a' -delete
  find bin -xtype l -delete
)

# The runner depends on what the programs in `first` do. Those in `last` serve only where the image has none.
mkdir first last
for name in git git-lfs jj; do ln -s "../programs/bin/$name" first/; done
for name in bash node rg tmux cmp diff find grep sed tar xargs \
  basename cat chmod cp cut date dirname du env head id ln ls mkdir mktemp mv od readlink realpath rm rmdir sleep sort stat tail tee touch tr uname uniq wc; do
  test -x "programs/bin/$name"
  ln -s "../programs/bin/$name" last/
done
