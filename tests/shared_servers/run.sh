#!/usr/bin/env bash
# Runs the flow against MLflow on PostgreSQL and a DVC remote on S3. The checks start and stop every server, on loopback.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Debian keeps the server's programs off the PATH.
find_postgres() {
    PATH="$PATH$(printf ':%s' /usr/lib/postgresql/*/bin)"
    command -v initdb >/dev/null
}
if ! find_postgres; then
    command -v apt-get >/dev/null || { echo "Install PostgreSQL's server, and put initdb on the PATH." >&2; exit 2; }
    echo 'Installing postgresql with apt-get.'
    root=$(test "$(id -u)" = 0 || echo sudo)
    $root apt-get update -qq
    $root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql
    find_postgres
fi

.venv/bin/python -m pip install --quiet --constraint constraints.txt --requirement tests/shared_servers/requirements.txt
exec .venv/bin/python -m pytest tests/shared_servers/check_flow.py "$@"
