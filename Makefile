# The releases that the committed bindings are generated from.
V7 := 7.6.5.32
V8 := 8.9.7.29
V9 := 9.29.0.40

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
BINDINGS := generated/cudnn_bindings
GENERATE := $(BIN)/cudnn-gen generate --out $(BINDINGS) --strict
COMPILE := $(BIN)/python -m cudnn_codegen._ptx --include cudnn_gen/_lowering \
	$(wildcard cudnn_gen/*/*.cu cudnn_gen/*/*/*.cu)
# GPU tests and benchmarks use the environment that has your frameworks and their cuDNN.
GPU_PYTHON ?= $(BIN)/python
CHECKOUT := PYTHONPATH=.:codegen:generated$(if $(PYTHONPATH),:$(PYTHONPATH))

.PHONY: v9 generate check lint format test test-old test-all-releases test-gpu test-memcheck \
	test-coverage test-minors test-torch test-torch-range test-jax sweep test-wheel test-install bench bench-bindings bench-scan release news \
	docs docs-serve clean

v9: $(READY)
	$(GENERATE) $(V9)

generate: $(READY)
	$(GENERATE) $(V7) $(V8) $(V9)
	$(BIN)/python -m cudnn_codegen._lock_names $(V7) $(V8) $(V9)
	$(COMPILE)

check: $(READY)
	$(GENERATE) --check $(V7) $(V8) $(V9)
	$(COMPILE) --check

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

# A file's tests stay in one process, since they share costly fixtures. JOBS=0 uses no workers.
JOBS ?= auto
test: $(READY)
	$(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 8 --dist loadfile

# How much of the operations' runtime the recording GPU's tests run.
test-coverage: $(READY)
	$(BIN)/coverage run --data-file $(VENV)/coverage --source cudnn_gen -m pytest tests/runtime
	$(BIN)/coverage report --data-file $(VENV)/coverage --include 'cudnn_gen/_runtime/*' --fail-under 85

# Installs the wheel in a new environment, and uses it from outside the checkout.
test-wheel: $(READY)
	$(BIN)/pytest -m install tests/test_install.py -k 'not (sdist or git or oldest)'

# Likewise the sdist, the last commit by its git URL, and the wheel with the oldest dependencies.
test-install: $(READY)
	$(BIN)/pytest -m install tests/test_install.py

# The bindings' tests, with the real 8.9.7 and 7.6.5 as well. Downloads 900 MB once.
test-old: $(READY)
	CUDNN_TEST_LIBRARY_8="$$($(BIN)/python -m tests.libraries $(V8))" \
	CUDNN_TEST_LIBRARY_7="$$($(BIN)/python -m tests.libraries $(V7))" \
	$(BIN)/pytest tests/bindings

# Loads the newest release of every 9.x minor, or those in MINORS. Keeps no download.
test-minors: $(READY)
	$(BIN)/python -m tests.minors $(MINORS)

# The PyTorch layer, as far as it runs with no GPU. Each release gets an environment of its own,
# since PyTorch brings its own cuDNN. PIP_EXTRA_INDEX_URL can offer the smaller CPU builds.
TORCH ?= 2.13.0
TORCH_VENV := $(VENV)-torch-$(TORCH)
test-torch:
	$(PYTHON) -m venv $(TORCH_VENV)
	$(TORCH_VENV)/bin/pip install --quiet --upgrade --editable . ml_dtypes pytest pytest-xdist \
	onnx onnxruntime onnxscript $(if $(filter newest,$(TORCH)),torch,torch==$(TORCH))
	$(TORCH_VENV)/bin/python -c 'import cudnn_gen.torch, torch; print("PyTorch", torch.__version__)'
	$(TORCH_VENV)/bin/pytest -m 'not gpu' --numprocesses $(JOBS) --maxprocesses 8 tests/pytorch

# The oldest supported PyTorch, which needs Python 3.12 or older, and the newest.
test-torch-range:
	$(MAKE) test-torch TORCH=2.4.1
	$(MAKE) test-torch TORCH=newest

# The JAX layer, likewise: its shapes, errors, lowering and export, on JAX's CPU build.
JAX ?= 0.10.2
JAX_VENV := $(VENV)-jax-$(JAX)
test-jax:
	$(PYTHON) -m venv $(JAX_VENV)
	$(JAX_VENV)/bin/pip install --quiet --upgrade --editable . flatbuffers pytest \
	$(if $(filter newest,$(JAX)),jax,jax==$(JAX))
	$(JAX_VENV)/bin/pip install --quiet --no-deps nvidia-cudnn-cu12==$(V9)
	$(JAX_VENV)/bin/python -c 'import cudnn_gen.jax, jax; print("JAX", jax.__version__)'
	$(JAX_VENV)/bin/pytest -m 'not gpu' tests/jax

# The generator's tests, on the headers of every release. Downloads 3 GB once.
test-all-releases: $(READY)
	CUDNN_GEN_TEST_ALL_RELEASES=1 $(BIN)/pytest tests/codegen

# The generator's tests use no GPU, and importing them would need all of its dependencies.
test-gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),$(READY))
	$(CHECKOUT) $(GPU_PYTHON) -m pytest -m gpu --require-gpu --ignore tests/codegen

# Every operation on every engine, against float64. `make sweep SWEEP=--help` lists its options.
sweep:
	$(CHECKOUT) $(GPU_PYTHON) -m tests.sweep $(SWEEP)

# A small set of the GPU tests, with each array in an allocation of its own.
test-memcheck:
	$(CHECKOUT) PYTORCH_NO_CUDA_MEMORY_CACHING=1 CUDNN_GEN_TEST_SEEDS=1 \
	compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 \
	$(GPU_PYTHON) -m pytest --require-gpu tests/operations/test_gpu_random.py -k torch-float16

# Needs PyTorch, torchvision, CuPy, JAX, Flax, Optax, nvidia-cudnn-frontend, matplotlib and psutil.
BENCH_OUT ?= build/bench
bench:
	$(CHECKOUT) $(GPU_PYTHON) -m benchmarks.gpu $(BENCH_OUT) $(BENCH)

bench-bindings: $(READY)
	$(BIN)/python benchmarks/bindings.py $(V9)

bench-scan: $(READY)
	$(BIN)/python benchmarks/scan.py

# The manual and the reference, as a site in build/site. Any warning fails the build.
MKDOCS := NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs
docs: $(VENV)/.docs
	MYPYPATH=docs/_site $(BIN)/mypy docs/_site/*.py
	$(MKDOCS) build

docs-serve: $(VENV)/.docs
	$(MKDOCS) serve

$(VENV)/.docs: $(READY)
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@

# Takes in a release: `make release RELEASE=9.30`, or the newest without RELEASE.
RELEASE ?= latest
release: $(READY)
	$(BIN)/python -m cudnn_codegen._history
	$(BIN)/python -m cudnn_codegen._pin $(RELEASE) Makefile
	$(MAKE) generate

# Prints a report in Markdown if a release is newer than the pins, and else nothing.
news: $(READY)
	@$(BIN)/python -m cudnn_codegen._news $(V9)

clean:
	rm -rf $(VENV) $(VENV)-torch-* $(VENV)-jax-* .hypothesis .mypy_cache .pytest_cache .ruff_cache

# The tests call the real library, which loads without a GPU. It needs cuBLAS only to compute.
$(READY): pyproject.toml Makefile
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps nvidia-cudnn-cu12==$(V9)
	touch $@
