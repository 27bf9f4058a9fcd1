# Runs one stage of dvc.yaml. DVC hands commands to a bare shell, in which no environment need be active, so
# this takes the Python that last ran Softgate here, else the folder's own .venv, else what is on the PATH.
for python in "$(cat .softgate/python 2>/dev/null)" .venv/bin/python; do
    if [ -x "$python" ] && [ -x "$(dirname "$python")/softgate" ]; then
        exec "$python" -P -m softgate.pipelines stage "$@"
    fi
done
exec softgate stage "$@"
