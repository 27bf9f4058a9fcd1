# Runs one stage of dvc.yaml. DVC hands commands to a bare shell, in which no environment need be active, so
# this takes the Python that last ran Softgate here, else the folder's own .venv, else what is on the PATH.
# A queued experiment runs in a copy, and DVC_ROOT then names the workspace itself.
root=${DVC_ROOT:-.}
for python in "$(cat "$root/.softgate/python" 2>/dev/null)" "$root/.venv/bin/python"; do
    if [ -x "$python" ] && [ -x "$(dirname "$python")/softgate" ]; then
        exec "$python" -P -m softgate.pipelines stage "$@"
    fi
done
exec softgate stage "$@"
