#!/usr/bin/env bash
# Fails on an include that points the wrong way: a folder of src/ includes only itself and those of lower levels.
#
#   test/includes.sh FILE...

set -euo pipefail

# From the lowest level up. docs/architecture.md says what each folder is for.
LEVELS=(
  'core'
  'plan pg'
  'catalog rows infer'
  'transform'
  'source write'
  'unit pool jobs source_pg source_fdw'
  'target_remote target_files source_mysql'
  'define sync load generator'
  'testdata inspect clone suggest follow'
  'migrate unload cluster'
  'api'
)
declare -A level_of
for level in "${!LEVELS[@]}"; do
  for folder in ${LEVELS[level]}; do level_of[$folder]=$level; done
done

status=0
complain() { echo "$*" && status=1; }

for file; do
  own=$(basename "$(dirname "$file")")
  [[ -v level_of[$own] ]] || { complain "$file: folder $own has no level in test/includes.sh" && continue; }
  while IFS=: read -r line header; do
    folder=${header%%/*}
    if [[ $header != *.hpp ]]; then
      [[ $own == pg ]] || complain "$file:$line: only pg/ includes the server's headers"
    elif [[ $header != "$folder/${header##*/}" || ! -v level_of[$folder] ]]; then
      complain "$file:$line: $header is not named as folder/file.hpp"
    elif [[ $folder == source_mysql && $own != "$folder" ]]; then
      complain "$file:$line: $header belongs to a module that may not be loaded"
    elif [[ $folder != "$own" ]] && ((${level_of[$folder]} >= ${level_of[$own]})); then
      complain "$file:$line: $own/ must not include $header, which is not of a lower level"
    fi
  done < <(grep -n '' "$file" | sed -n 's/^\([0-9]*\): *# *include *"\(.*\)".*/\1:\2/p')
done
exit "$status"
