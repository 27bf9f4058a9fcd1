PYTHON ?= python3
# PyTorch's build: cpu, cuda, or auto for cuda only where there is an NVIDIA GPU.
TORCH_BUILD ?= auto
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
CPU_TORCH := $(shell grep '^torch==' constraints.txt)+cpu
INSTALLED := .venv/.installed
TYPING := build/typing/softgate
IN_TWO := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
APT_INSTALL = root=$$(test "$$(id -u)" = 0 || echo sudo); echo 'Installing $(1) with apt-get.'; \
	$$root apt-get update -qq && $$root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1)
EMULATORS := qemu-user qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-none-eabi libnewlib-arm-none-eabi
# Softgate sets its own switches, but cannot reach a dvc that is started directly.
export DVC_NO_ANALYTICS := 1

.PHONY: run test quick docs extended emulated shared-servers pyelastica setup cpu-torch programs scenes osmesa chromium compilers emulators lint types kernels params stages lock demo-data

run: setup  ## Fetch the demo logs and run the flow
	@git rev-parse 2>/dev/null || $(BIN)/dvc config --local core.no_scm true
	$(BIN)/dvc pull --quiet
	$(BIN)/softgate run

test:  ## Lint, type-check and run the tests
	@$(MAKE) --no-print-directory --jobs 2 lint programs
	@$(MAKE) --no-print-directory --jobs 2 types kernels
	$(BIN)/pytest $(IN_TWO)

quick: lint types scenes  ## The same without the slow tests
	$(BIN)/pytest $(IN_TWO) -m "not slow and not extended"

docs: setup  ## Write the reference afresh from the code, and build the manual in build/site
	$(BIN)/python docs/generate.py
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict
	@echo 'The manual is in build/site/index.html.'

extended: scenes emulators  ## The longer tests, which `test` leaves out
	$(BIN)/pytest $(IN_TWO) -m extended

emulated: setup emulators  ## Test the C library for aarch64, the Cortex-M7 and older x86-64, under QEMU
	$(BIN)/pytest -m extended tests/components/native

shared-servers: setup  ## Run the flow against MLflow on PostgreSQL and a DVC remote on S3, all on loopback
	tests/shared_servers/run.sh

pyelastica: setup  ## Install PyElastica, and check its example twin against simulated logs in build/pyelastica
	$(PIP_INSTALL) pyelastica
	rm -rf build/pyelastica
	$(BIN)/python examples/pyelastica/try_it.py build/pyelastica

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Softgate needs Python 3.11 or newer: name one, as in make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo 'Installing into .venv: the first time, this takes a few minutes.'
	@$(MAKE) --no-print-directory cpu-torch
	$(PIP_INSTALL) --editable '.[dev]'
	@# Python compiles what it imports, unless it may not keep the result. Files for other Pythons are passed over.
	@test -z "$$PYTHONDONTWRITEBYTECODE" || $(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	touch $@

# On Linux, pip's usual PyTorch brings CUDA. The CPU build comes from pip's own sources if they have it, and else
# through uv, which knows where PyTorch publishes it. A PyTorch that is installed already stays.
cpu-torch:
	@case '$(TORCH_BUILD)' in \
		auto) ! nvidia-smi -L >/dev/null 2>&1 || exit 0;; \
		cpu) ;; \
		cuda) exit 0;; \
		*) echo 'TORCH_BUILD is $(TORCH_BUILD). Set it to auto, cpu or cuda.' >&2; exit 2;; \
	esac; \
	test "$$(uname -s)" = Linux && ! $(BIN)/python -m pip show torch >/dev/null 2>&1 || exit 0; \
	echo "Installing PyTorch's CPU build. To train on a GPU, delete .venv and set TORCH_BUILD=cuda."; \
	$(PIP_INSTALL) --no-deps $(CPU_TORCH) 2>/dev/null || { $(PIP_INSTALL) uv && \
		$(BIN)/python -m uv pip install --quiet --no-cache --no-deps --python $(BIN)/python --torch-backend cpu $(CPU_TORCH); } || \
	echo 'The CPU build cannot be had here, so the usual one is installed. With CUDA, it is a download of 2.7 GB.'

# One after the other, since apt-get takes a lock.
programs: osmesa
	@$(MAKE) --no-print-directory chromium
	@$(MAKE) --no-print-directory compilers

scenes: setup osmesa  ## Install OSMesa, with which MuJoCo films the demo scenes

osmesa:
	@test -n "$$MUJOCO_GL" || $(PYTHON) -c 'import ctypes.util, sys; sys.exit(not ctypes.util.find_library("OSMesa"))' || { \
		$(call APT_INSTALL,libosmesa6); }

chromium:  ## Install Chromium, in which a test promotes a version by hand
	@test -n "$$CHROMIUM" || command -v chromium >/dev/null || { $(call APT_INSTALL,chromium); }

compilers:
	@command -v c++ >/dev/null && command -v cmake >/dev/null || { $(call APT_INSTALL,g++ cmake); }

emulators: compilers  ## Install QEMU, and compilers for aarch64 and the Cortex-M7
	@dpkg --status $(EMULATORS) >/dev/null 2>&1 || { $(call APT_INSTALL,$(EMULATORS)); }

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: setup $(TYPING)
	MYPYPATH=build/typing $(BIN)/mypy -p softgate

# Type checkers cannot follow setuptools' package-dir, so they get the same tree as links.
$(TYPING):
	mkdir -p $@
	ln -s ../../../components $@/components
	ln -s ../../../deploy/edge $@/edge
	ln -s ../../../pipelines $@/pipelines

# Or each test worker would compile them for itself.
kernels: setup
	$(BIN)/softgate warm-up

params: setup  ## Write params.yaml afresh from the settings' defaults and docstrings
	$(BIN)/python -P -c 'import pathlib, softgate.pipelines.project.create as c; c.write_demo_params(pathlib.Path("params.yaml"))'

stages: setup  ## Write dvc.yaml afresh from the list of stages and from what each imports
	$(BIN)/python -P -c 'import pathlib, softgate.pipelines.project.dvc_yaml as d; pathlib.Path("dvc.yaml").write_text(d.checkout_definition())'

lock: stages  ## Bring dvc.yaml and dvc.lock up to date, running whichever stages have changed
	$(BIN)/dvc pull --quiet
	$(BIN)/dvc repro

demo-data: setup  ## Simulate the demo logs again, and replace data.dvc, splits.json and the remote kept in git
	rm -rf build/demo
	$(BIN)/softgate init build/demo --demo
	rm -rf data seal .dvc/demo-remote
	mv build/demo/data build/demo/splits.json .
	rm -rf build/demo
	$(BIN)/dvc add --quiet data
	$(BIN)/dvc push --quiet --remote demo data.dvc
